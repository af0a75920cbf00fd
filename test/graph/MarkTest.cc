// When a mark lifts from lent memory: once the program knows the error, and that the marking task has ended.

#include "Catch.h"
#include "Gate.h"
#include "ScriptedDevice.h"

#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <vector>

namespace mark_test {

using namespace ceria;
using namespace ceria::test;

namespace {

/// Counts its live copies.
struct Planned : std::runtime_error {
    Planned() : std::runtime_error("planned") {}
    static inline const std::shared_ptr<int> all = std::make_shared<int>();
    std::shared_ptr<int> count = all;
};

void fail(int& /*output*/) {
    throw Planned();
}
void set(int& output) {
    output = 1;
}
void assign(int from, int& to) {
    to = from;
}
void handle(const std::exception_ptr& /*error*/) {}

struct MarkRig {
    /// Whether a task that reads the number is skipped. It shows the program nothing.
    template <class Maker>
    bool is_marked_for(Maker& maker, const int& number) {
        bool has_run = false;
        maker.create_task([&](int) { has_run = true; }, in(number)).spawn();
        let_all_end();
        return !has_run;
    }
    bool is_marked(const int& number) { return is_marked_for(manager, number); }

    /// With no wait, which would show their ends.
    void let_all_end() {
        manager.on_each_worker(cpu(0), [] {});
    }

    HTask spawn_cancelled(const HTask& task) {
        task.cancel();
        return HTask(task).spawn();
    }

    ~MarkRig() {
        try {
            manager.wait_all();
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): those of `is_marked`
        }
    }

    int x = 0;
    int y = 0;
    int z = 0;
    TaskManager manager{plain_config()};
};

} // namespace

TEST_CASE_METHOD(MarkRig, "a post that takes the error lifts the marks for what is spawned once it has begun") {
    Gate before_failure;
    Gate has_begun;
    Gate in_post;
    HTask retry;
    const auto post = [&](const std::exception_ptr&) {
        retry = manager.create_task(assign, in(x), overwrite(y)).spawn();
        has_begun.open();
        in_post.pass();
    };
    manager.create_task([&](int& n) { before_failure.pass(), fail(n); }, inout(x)).set_post(post).spawn();
    const HTask early = manager.create_task(assign, in(x), overwrite(z)).spawn();
    before_failure.open();
    has_begun.pass();
    const HTask late = manager.create_task([](int) {}, in(x)).spawn();
    in_post.open();
    CHECK_NOTHROW(late.wait());
    CHECK_NOTHROW(retry.wait());
    CHECK_THROWS_AS(early.wait(), Skipped);
}

TEST_CASE_METHOD(MarkRig, "a post that throws the error again has not handled it") {
    const auto pass_on = [](const std::exception_ptr& error) { std::rethrow_exception(error); };
    const HTask task = manager.create_task(fail, inout(x)).set_post(pass_on).spawn();
    REQUIRE(eventually([&] { return task.done(); }));
    CHECK(is_marked(x));
    CHECK_THROWS_AS(manager.wait_all(), Planned);
}

TEST_CASE("a post handles its chain though the records of the tasks in the middle have gone") {
    TaskManager manager({.cpu_workers = 2});
    const Buffer<int> x = manager.allocate<int>(1);
    const auto touch = [](int& /*value*/) {};
    TaskGroup group(manager);
    manager.create_task([](int& /*value*/) { throw std::domain_error("planned"); }, inout(x)).spawn();
    group.create_task(touch, inout(x)).spawn();
    for (int round = 0; round < 200; ++round) {
        manager.create_task(touch, inout(x)).spawn();
        CHECK_THROWS(manager.wait_all());
    }
    manager.create_task(touch, inout(x)).set_post([](const std::exception_ptr& /*error*/) {}).spawn();
    manager.wait_all();
    CHECK_NOTHROW(group.wait());
}

TEST_CASE_METHOD(MarkRig, "the post of a chain's last task handles the whole chain, and no other branch") {
    Gate gate;
    int aside = 0;
    manager.create_task([&](int& n) { gate.pass(), fail(n); }, overwrite(x)).spawn();
    manager.create_task(assign, in(x), overwrite(y)).spawn();
    const bool has_branch = GENERATE(false, true);
    if (has_branch) manager.create_task(assign, in(x), overwrite(aside)).spawn();
    manager.create_task(assign, in(y), overwrite(z)).set_post(handle).spawn();
    gate.open();
    let_all_end();
    CHECK_FALSE((is_marked(x) || is_marked(y) || is_marked(z)));
    if (has_branch) {
        CHECK(is_marked(aside));
        CHECK_THROWS_AS(manager.wait_all(), Skipped);
    } else {
        CHECK_NOTHROW(manager.wait_all());
    }
}

TEST_CASE_METHOD(MarkRig, "a wait that throws Skipped lifts the marks of the chain before it") {
    manager.create_task(fail, overwrite(x)).spawn();
    manager.create_task(assign, in(x), overwrite(y)).spawn();
    CHECK_THROWS_AS(manager.create_task(assign, in(y), overwrite(z)).spawn().wait(), Skipped);
    CHECK_FALSE((is_marked(x) || is_marked(y) || is_marked(z)));
}

TEST_CASE_METHOD(MarkRig, "an end that the program has seen lifts nothing until it has seen the error too") {
    const HTask cause = manager.create_task(fail, overwrite(x)).spawn();
    const HTask seen = manager.create_task(assign, in(x), overwrite(y)).spawn();
    manager.create_task(assign, in(x), overwrite(z)).spawn();
    REQUIRE(eventually([&] { return seen.done(); }));
    CHECK((is_marked(x) && is_marked(y)));
    CHECK_THROWS_AS(cause.wait(), Planned);
    CHECK_FALSE((is_marked(x) || is_marked(y)));
    CHECK(is_marked(z));
}

TEST_CASE_METHOD(MarkRig, "a cancelled task's marks lift once its end, or that of a task after it, has been shown") {
    const HTask cancelled = spawn_cancelled(manager.create_task(assign, in(x), overwrite(y)));
    // Whether it ends before the others are spawned makes no difference.
    if (GENERATE(false, true)) let_all_end();
    manager.create_task(set, overwrite(z)).spawn().wait();
    manager.create_task([](int) {}, in(x)).spawn().wait();
    REQUIRE(is_marked(y));

    SECTION("by done") {
        CHECK(cancelled.done());
    }
    SECTION("by a wait for a task that follows it through another") {
        manager.create_task(set, overwrite(x)).spawn();
        let_all_end();
        manager.create_task(assign, in(x), overwrite(z)).spawn().wait();
    }
    SECTION("by the post of a task that succeeds") {
        manager.create_task(set, overwrite(x)).spawn();
        manager.create_task(assign, in(x), overwrite(z)).set_post(handle).spawn();
        let_all_end();
    }
    SECTION("by the wait of another group") {
        TaskGroup group(manager);
        group.create_task(set, overwrite(x)).spawn();
        group.wait();
    }
    SECTION("by a view") {
        const Buffer<int> buffer = manager.allocate<int>(1);
        manager.create_task([](int&, int&) {}, overwrite(x), overwrite(buffer)).spawn();
        CHECK(buffer.read().size() == 1);
    }
    CHECK_FALSE(is_marked(y));
}

TEST_CASE_METHOD(MarkRig, "what a post lifts stays marked for its own group until that is waited for") {
    TaskGroup group(manager);
    const HTask first = group.create_task(fail, inout(x)).set_post(handle).spawn();
    REQUIRE(eventually([&] { return first.done(); }));
    const HTask next = group.create_task(assign, in(x), overwrite(y)).spawn();
    REQUIRE(eventually([&] { return next.done(); }));
    CHECK_FALSE((is_marked(x) || is_marked(y)));
    CHECK((is_marked_for(group, x) && is_marked_for(group, y)));
    CHECK_THROWS_AS(group.wait(), Skipped);
    CHECK_FALSE((is_marked_for(group, x) || is_marked_for(group, y)));
}

TEST_CASE_METHOD(MarkRig, "a group that is used again neither keeps its handled failures nor skips for them") {
    TaskGroup group(manager);
    std::vector<int> arrays(1000);
    for (int& array : arrays) {
        group.create_task(fail, inout(array)).set_post(handle).spawn();
        group.wait();
        REQUIRE_FALSE(is_marked_for(group, array));
    }
    CHECK(eventually([] { return Planned::all.use_count() < 10; }));
}

TEST_CASE_METHOD(MarkRig, "a handled failure still marks a Buffer, and skips what waits for its task") {
    const Buffer<int> buffer = manager.allocate<int>(1);
    const HTask task = manager.create_task(fail, inout(buffer)).set_post(handle).spawn();
    manager.wait_all();
    CHECK_THROWS_AS(buffer.read(), Skipped);
    CHECK_THROWS_AS(manager.create_task([] {}).wait_for(task).spawn().wait(), Skipped);
}

TEST_CASE_METHOD(MarkRig, "cancelled tasks that marked nothing do not pile up without wait_all") {
    for (int i = 0; i < 20'000; ++i) spawn_cancelled(manager.create_task([] {}));
    CHECK_THROWS_AS(manager.wait_all(), Cancelled);
    CHECK(manager.failures().size() <= 4096);
}

TEST_CASE_METHOD(MarkRig, "failures that the program has dealt with do not pile up without wait_all") {
    constexpr int requests = 12'000;
    std::vector<std::array<int, 3>> arrays(requests);
    // This one is never looked at, and must not keep the others.
    spawn_cancelled(manager.create_task(set, overwrite(x)));
    const bool has_post = GENERATE(false, true);
    for (auto& [first, second, third] : arrays) {
        manager.create_task(fail, overwrite(first)).spawn();
        manager.create_task(assign, in(first), overwrite(second)).spawn();
        HTask last = manager.create_task(assign, in(second), overwrite(third));
        if (has_post) last.set_post(handle);
        message_of<Skipped>([&] { last.spawn().wait(); });
    }
    CHECK(eventually([] { return Planned::all.use_count() < 4096; }));
    if (has_post) {
        CHECK_THROWS_AS(manager.wait_all(), Cancelled);
    } else {
        CHECK_THROWS_AS(manager.wait_all(), Planned);
    }
}

TEST_CASE_METHOD(MarkRig, "nor do those of children, while their parent goes on") {
    std::vector<int> words(12'000);
    bool has_let_go = false;
    const auto serve = [&] {
        for (int& word : words) message_of<Planned>([&] { manager.create_task(fail, overwrite(word)).spawn().wait(); });
        has_let_go = eventually([] { return Planned::all.use_count() < 4200; });
    };
    manager.create_task(serve).spawn().wait();
    CHECK(has_let_go);
}

TEST_CASE_METHOD(MarkRig, "a mark that holds for one group outlasts other tasks that read and write its bytes") {
    std::array<int, 4> words{};
    TaskGroup group(manager);
    const HTask failed =
        group.create_task(fail, overwrite(words[1])).set_post([](const std::exception_ptr&) {}).spawn();
    REQUIRE(eventually([&] { return failed.done(); }));

    SECTION("in a loop") {
        int flag = 1;
        const auto step = [](std::span<int> /*words*/, int& goes_on) { goes_on = 0; };
        manager.record([&] { manager.create_task(step, inout(words), inout(flag)).spawn(); })
            .spawn_while(in(flag), 2)
            .wait();
        CHECK(flag == 0);
    }
    SECTION("through arguments that overlap") {
        manager.create_copy(std::span(words).first(3), std::span(words).last(3)).spawn().wait();
    }
    CHECK_THROWS_AS(group.create_task(set, inout(words[1])).spawn().wait(), Skipped);
}

} // namespace mark_test
