// Children that the workers keep, and the moments at which Core must take them over.

#include "Catch.h"
#include "Gate.h"
#include "ScriptedDevice.h"
#include "api/Runtime.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

namespace child_test {

using namespace ceria;
using namespace ceria::test;

namespace {

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
/// Deep stacks make the sanitizers very slow.
constexpr int deep = 4'000;
#else
constexpr int deep = 100'000;
#endif

/// A chain of that many nested waits, with `leaf` at its end.
void descend(TaskManager& manager, int levels, const std::function<void()>& leaf) {
    if (levels == 0) return leaf();
    manager.create_task([&manager, &leaf, levels] { descend(manager, levels - 1, leaf); }).spawn().wait();
}

void throw_text(const std::string& text) {
    throw std::domain_error(text);
}

detail::Runtime& runtime_in_task() {
    return *detail::Frame::innermost->task.runtime;
}

/// How many tasks Core has ended. Call it in a task.
std::uint64_t ended_by_core() {
    std::uint64_t count = 0;
    runtime_in_task().with_core([&](const detail::Core& core) { count = core.tasks_ended(); });
    return count;
}

void sum_by_halves(TaskManager& manager, std::span<long> numbers) {
    if (numbers.size() == 1) return;
    const auto half = [&manager](std::span<long> part) { sum_by_halves(manager, part); };
    const std::span<long> left = numbers.first(numbers.size() / 2);
    const std::span<long> right = numbers.subspan(left.size());
    manager.create_task(half, inout(left)).spawn();
    manager.create_task(half, inout(right)).spawn();
    manager.create_task([](long& sum, long more) { sum += more; }, inout(left.front()), in(right.front())).spawn();
}

} // namespace

TEST_CASE("plain children, with ranges or without, pass Core by and are counted") {
    TaskManager manager(plain_config(GENERATE(1, 3)));
    std::vector<long> numbers(1000);
    std::iota(numbers.begin(), numbers.end(), 1);
    std::uint64_t through_core = 1;
    const auto root = [&] {
        TaskGroup group(manager);
        group.create_task([&](std::span<long> all) { sum_by_halves(manager, all); }, inout(numbers)).spawn();
        group.create_task([&] { descend(manager, 10, [] {}); }).set_name("named").spawn();
        group.wait();
        through_core = ended_by_core();
    };
    manager.create_task(root).spawn().wait();
    CHECK(numbers.front() == 500'500);
    CHECK(through_core == 0);

    const Stats stats = manager.stats();
    CHECK(stats.tasks == 1 + 2 + 3 * 999 + 10);
    const auto add = [](std::uint64_t sum, const WorkerStats& worker) { return sum + worker.tasks; };
    CHECK(std::accumulate(stats.workers.begin(), stats.workers.end(), std::uint64_t{0}, add) == stats.tasks);
}

TEST_CASE("a child runs on an idle worker while its parent goes on, and never inside spawn") {
    TaskManager manager(plain_config(3));
    const auto parent = [&] {
        for (int round = 0; round < 20; ++round) {
            // Now and then the other workers have gone to sleep.
            std::this_thread::sleep_for(std::chrono::microseconds(round * 100));
            std::mutex held;
            std::atomic<int> running = 0;
            const auto child = [&] {
                { const std::lock_guard lock(held); }
                ++running;
                if (!eventually([&] { return running == 2; })) throw_text("the two did not run side by side");
            };
            TaskGroup group(manager);
            {
                const std::lock_guard lock(held);
                group.create_task(child).spawn();
                group.create_task(child).spawn();
            }
            if (!eventually([&] { return running == 2; })) throw_text("no worker took the children");
        }
    };
    CHECK_NOTHROW(manager.create_task(parent).spawn().wait());
}

TEST_CASE("a hundred thousand nested waits finish, fail and are cancelled") {
    TaskManager manager(plain_config(GENERATE(1, 2)));
    TaskGroup(manager).cancel();
    bool has_arrived = false;
    descend(manager, deep, [&] { has_arrived = true; });
    CHECK(has_arrived);

    CHECK_THROWS_WITH(descend(manager, deep / 4, [] { throw_text("at the bottom"); }), "at the bottom");

    TaskGroup group(manager);
    const std::function<void()> cancel_all = [&] {
        group.cancel();
        descend(manager, 1, [] { throw_text("it ran"); });
    };
    group.create_task([&] { descend(manager, deep / 4, cancel_all); }).spawn();
    CHECK_THROWS_AS(group.wait(), Cancelled);
}

TEST_CASE("a parent that is far ahead pauses while others run its children", "[huge]") {
    constexpr int children = 400'000;
    const bool has_post = GENERATE(false, true);
    TaskManager manager(plain_config(2));
    std::atomic<int> ended = 0;
    int lead = 0;
    const auto parent = [&] {
        for (int spawned = 0; spawned < children; lead = std::max(lead, ++spawned - ended)) {
            HTask child = manager.create_task([&] {
                for (int i = 0; i < 50; ++i) detail::relax();
                ++ended;
            });
            if (has_post) child.set_post([] {});
            child.spawn();
        }
    };
    manager.create_task(parent).spawn().wait();
    CHECK(ended == children);
    // Each time that the other worker is stalled for 50 ms, the parent gains a little on the limit of 131,072.
    CHECK(lead < children / 2);
}

TEST_CASE("a parent whose children cannot run yet is let through, and their memory goes back afterwards", "[huge]") {
    TaskManager manager(plain_config(1));
    int ended = 0;
    std::size_t at_peak = 0;
    const auto pooled = [] { return runtime_in_task().tasks().size(); };
    const auto parent = [&] {
        for (int i = 0; i < 200'000; ++i) manager.create_task([&] { ++ended; }).spawn();
        at_peak = pooled();
    };
    manager.create_task(parent).spawn().wait();
    CHECK(ended == 200'000);
    CHECK(at_peak >= 200'000);
    std::size_t afterwards = 0;
    manager.create_task([&] { afterwards = pooled(); }).spawn().wait();
    CHECK(afterwards < 80'000);
}

TEST_CASE("the first child in spawn order gives its parent the error, whichever fails first") {
    TaskManager manager(plain_config(GENERATE(1, 3)));
    std::vector<TaskFailure> listed;
    const auto spawn_four = [](auto& maker) {
        for (const char* text : {"a", "b", "c", "d"}) {
            // A priority leaves a child to Core.
            maker.create_task([text] { throw_text(text); }).set_priority(*text == 'c' ? 1 : 0).spawn();
        }
    };
    CHECK_THROWS_WITH(manager.create_task([&] { spawn_four(manager); }).spawn().wait(), "a");

    const auto with_group = [&] {
        TaskGroup group(manager);
        spawn_four(group);
        message_of<std::domain_error>([&] { group.wait(); });
        listed = group.failures();
    };
    manager.create_task(with_group).spawn().wait();
    std::string order;
    for (const TaskFailure& failure : listed) order += failure.message;
    CHECK(order == "abcd");
}

TEST_CASE("a child's priority puts it before or after its plain siblings") {
    TaskManager manager(plain_config(1));
    const bool waits = GENERATE(false, true);
    std::vector<int> order;
    TaskGroup outer(manager);
    const auto parent = [&] {
        TaskGroup inner(manager);
        for (const int priority : {0, -1, 1, 0})
            (waits ? inner : outer)
                .create_task([&, priority] { order.push_back(priority); })
                .set_priority(priority)
                .spawn();
        static_cast<void>(manager.stats());
    };
    outer.create_task(parent).spawn();
    outer.wait();
    CHECK(order == std::vector{1, 0, 0, -1});
}

TEST_CASE("any thread may wait for a kept child, or order a task after it") {
    TaskManager manager(plain_config(3));
    Gate is_spawned;
    Gate may_end;
    Gate may_return;
    HTask child;
    std::atomic<bool> has_ended = false;
    const auto inner = [&] {
        child = manager.create_task([&] { may_end.pass(), has_ended = true; }).spawn();
        is_spawned.open();
    };
    manager.create_task([&] { manager.create_task(inner).spawn(), may_return.pass(); }).spawn();
    is_spawned.pass();

    bool follower_saw_end = true;
    if (GENERATE(false, true)) manager.create_task([&] { follower_saw_end = has_ended; }).wait_for(child).spawn();
    CHECK_FALSE(child.done());
    const std::jthread opener([&] { std::this_thread::sleep_for(std::chrono::milliseconds(20)), may_end.open(); });
    child.wait();
    CHECK(has_ended);
    may_return.open();
    manager.wait_all();
    CHECK(follower_saw_end);
}

TEST_CASE("a kept child's callable outlives its children, and its destructor may spawn") {
    TaskManager manager(plain_config(GENERATE(1, 3)));
    std::atomic<int> grandchildren = 0;
    int seen_at_destruction = 0;
    bool has_sibling_run = false;
    const auto root = [&] {
        std::shared_ptr<void> owned(nullptr, [&](void* /*nothing*/) {
            seen_at_destruction = grandchildren;
            manager.create_task([&] { has_sibling_run = true; }).spawn();
        });
        auto child = [&, owned = std::move(owned)] {
            for (int i = 0; i < 50; ++i) manager.create_task([&] { ++grandchildren; }).spawn();
        };
        manager.create_task(std::move(child)).spawn();
    };
    manager.create_task(root).spawn().wait();
    CHECK(seen_at_destruction == 50);
    CHECK(has_sibling_run);
}

TEST_CASE("a parent cannot adopt what its unfinished kept child names") {
    TaskManager manager(plain_config(2));
    int number = 0;
    const auto inner = [&](int& lent) {
        Gate gate;
        const HTask child = manager.create_task([&](int& own) { gate.pass(), own = 1; }, inout(lent)).spawn();
        message_of<UsageError>([&] { static_cast<void>(manager.adopt(lent)); });
        gate.open();
        child.wait();
        ++manager.adopt(lent).write()[0];
    };
    for (int round = 0; round < 3; ++round) {
        manager.create_task([&] { manager.create_task(inner, inout(number)).spawn(); }).spawn().wait();
        CHECK(number == 2);
    }
}

TEST_CASE("a child's handle may outlive its parent's memory", "[huge]") {
    TaskManager manager(plain_config(1));
    HTask child;
    const auto flood = [&] {
        for (int i = 0; i < 150'000; ++i) manager.create_task([] {}).spawn();
        HTask last = manager.create_task([&] { child = manager.create_task([] {}).set_name("kid").spawn(); });
        for (int i = 0; i < 10'000; ++i) manager.create_task([] {}).spawn();
        last.spawn();
    };
    manager.create_task(flood).spawn().wait();
    CHECK_HOLDS(message_of<UsageError>([&] { child.spawn(); }), "kid");
}

TEST_CASE("a group that a task has made may outlive the manager") {
    std::unique_ptr<TaskGroup> group;
    int ran = 0;
    {
        TaskManager manager(plain_config());
        const auto maker = [&] {
            group = std::make_unique<TaskGroup>(manager);
            group->create_task([&] { ++ran; }).spawn();
        };
        manager.create_task(maker).spawn().wait();
    }
    CHECK_NOTHROW(group->wait());
    CHECK(ran == 1);
}

} // namespace child_test
