#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <cmath>
#include <thread>

namespace timeout_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

TEST_CASE_METHOD(Workshop, "a late kernel retires its device, which loses only that task's outputs") {
    script.hung_kernel = "number";
    script.devices = GENERATE(1, 2);
    start();
    const Buffer<Word> resident = manager->adopt(counting(4));
    Words chained(4);
    std::pmr::vector<Word> spoilt(100000, 5, manager->pinned_memory());
    Words later(4);
    task(Increment, gpu(0), inout(resident)).spawn().wait();
    task(Increment, gpu(0), inout(chained)).spawn();
    const HTask hung = task(Number, gpu(0), overwrite(spoilt)).set_timeout(20ms).spawn();
    const HTask skipped = task(Increment, ANY, inout(spoilt)).spawn();
    task(Increment, ANY, inout(chained))
        .wait_for(manager->create_task([&] { eventually([&] { return hung.done(); }); }).spawn())
        .spawn();
    for (int i = 0; i < 10; ++i) task(Increment, ANY, inout(later)).spawn();

    const std::string message = message_of<Timeout>([&] { manager->wait_all(); });
    CHECK_HOLDS(message, "more than 0.02 s in kernel number");
    CHECK_HOLDS(message, "\"scripted 0\" is retired");
    CHECK(manager->failures().size() == 2);
    CHECK_THROWS_AS(skipped.wait(), Skipped);
    CHECK(std::ranges::count(spoilt, 5) == 100000);
    CHECK(chained == Words(4, 2));
    CHECK(later == Words(4, 10));

    task(Increment, ANY, inout(resident)).spawn();
    resident.prefetch(gpu(0));
    CHECK(contents(resident) == counting(4, 2));
    CHECK_HOLDS(message_of<NoWorker>([&] { task(Increment, gpu(0), inout(later)).spawn().wait(); }), "retired");
    const HTask elsewhere = task(Increment, GPU_ANY, inout(later)).spawn();
    if (script.devices == 1) {
        CHECK_THROWS_AS(elsewhere.wait(), NoWorker);
    } else {
        CHECK_NOTHROW(elsewhere.wait());
    }
    CHECK_NOTHROW(manager->on_each_worker(ANY, [] {}));
}

namespace {

/// Whether gpu(0) comes to run tasks again.
bool comes_back(Workshop& shop) {
    return eventually([&] {
        Word word = 0;
        try {
            shop.task(Workshop::Increment, gpu(0), inout(word)).spawn().wait();
        } catch (const NoWorker&) {
            return false;
        }
        return word == 1;
    });
}

} // namespace

TEST_CASE_METHOD(Workshop, "a retired device comes back each time that its late kernel ends") {
    script.hung_kernel = "number";
    script.devices = GENERATE(1, 2);
    start();
    const Buffer<Word> resident = manager->adopt(counting(4));
    const Recording twice = manager->record([&] {
        for (int i = 0; i < 2; ++i) task(Increment, gpu(0), inout(resident)).spawn();
    });
    const Buffer<Word> spoilt = manager->allocate<Word>(4);
    Words lent(4, 5);

    for (Word round = 0; round < 3; ++round) {
        script.is_hang_over = false;
        twice.spawn();
        HTask late = round == 0 ? task(Number, gpu(0), overwrite(spoilt)) : task(Number, gpu(0), overwrite(lent));
        CHECK_THROWS_AS(late.set_timeout(5ms).spawn().wait(), Timeout);
        std::this_thread::sleep_for(10ms);
        Word word = 0;
        CHECK_THROWS_AS(task(Increment, gpu(0), inout(word)).spawn().wait(), NoWorker);

        script.is_hang_over = true;
        REQUIRE(comes_back(*this));
        twice.spawn().wait();
        CHECK(contents(resident) == counting(4, 4 * (round + 1)));
    }
    CHECK(lent == Words(4, 5));
    CHECK_THROWS_AS(task(Increment, gpu(0), inout(spoilt)).spawn().wait(), Skipped);
    task(Assign, gpu(0), in(resident), overwrite(spoilt)).spawn();
    CHECK(contents(spoilt) == contents(resident));
}

TEST_CASE_METHOD(Workshop, "what could not be freed or built on a retired device is, once that is back") {
    script.hung_kernel = "number";
    start();
    auto pinned = std::make_unique<std::pmr::vector<Word>>(100000, manager->pinned_memory());
    Words words(4);
    manager->gpu_register_source(9, "another source", "increment");
    const Recording twice = manager->record([&] {
        for (int i = 0; i < 2; ++i) manager->create_task(9, inout(words)).NDrange({4}).spawn();
    });
    CHECK_THROWS_AS(task(Number, gpu(0), overwrite(words)).set_timeout(5ms).spawn().wait(), Timeout);
    const int objects = script.live_objects;
    pinned = nullptr;
    CHECK(script.live_objects == objects);
    CHECK_THROWS_AS(twice.spawn().wait(), NoWorker);

    script.is_hang_over = true;
    // That block, and the kernel's ticket.
    CHECK(eventually([&] { return script.live_objects == objects - 2; }));
    REQUIRE(comes_back(*this));
    const std::uint64_t lists = manager->stats().lists;
    twice.spawn().wait();
    CHECK(words == Words(4, 2));
    CHECK(manager->stats().lists == lists + 1);
    manager.reset();
    CHECK(script.live_objects == 0);
}

TEST_CASE_METHOD(Workshop, "a real device comes back, and nothing of its late kernel reaches the host",
                 "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    constexpr int churn = 9;
    register_kernel(*manager, churn, R"(
        kernel void churn(uint rounds, global uint* x) {
            uint value = x[0];
            for (uint i = 0; i < rounds; ++i) value = value * (2 * value + 1) + 1;
            x[0] = value;
        })",
                    "churn");
    const Buffer<Word> resident = manager->adopt(counting(4));
    task(Increment, gpu(0), inout(resident)).spawn().wait();
    Word word = 7;
    const auto run = [&](Word rounds, std::chrono::milliseconds limit) {
        manager->create_task(churn, rounds, inout(word)).no_NDrange().set_timeout(limit).spawn().wait();
    };
    // A tenth of a second or more on any device.
    CHECK_THROWS_AS(run(100'000'000, 1ms), Timeout);
    REQUIRE(comes_back(*this));
    CHECK(word == 7);
    run(1, 1min);
    CHECK(word == 7 * 15 + 1);
    task(Increment, gpu(0), inout(resident)).spawn();
    CHECK(contents(resident) == counting(4, 2));
}

TEST_CASE_METHOD(Workshop, "a kernel with a timeout runs alone") {
    start();
    Words x(20);
    for (std::size_t i = 0; i < x.size(); ++i) {
        HTask next = task(i == 10 ? Number : Increment, GPU_ANY, inout(x[i]));
        if (i == 10) next.set_timeout(1h);
        next.spawn();
    }
    manager->wait_all();
    const std::vector<std::string> log = script.log({"launch", "wait for"});
    const auto alone = std::ranges::find(log, "launch number x1");
    REQUIRE(alone != log.end());
    CHECK(alone[-1] == "wait for increment");
    CHECK(alone[1] == "wait for number");
}

TEST_CASE_METHOD(Workshop, "a kernel that ends in time gives its results", "[device][portable]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    Words matrix(9, 1);
    Words sum{100, 200};
    for (int i = 0; i < 3; ++i) {
        task(Increment, GPU_ANY, inout(matrix)).spawn();
        task(Increment, GPU_ANY, inout(tile(matrix, 3, 1, 1, 2, 2))).set_timeout(1min).spawn();
        task(Add, GPU_ANY, in(&matrix[3], 2), reduce(sum, std::plus{}, 0))
            .set_timeout(std::chrono::years::max())
            .spawn();
    }
    manager->wait_all();
    CHECK(matrix == Words{4, 4, 4, 4, 7, 7, 4, 7, 7});
    CHECK(sum == Words{109, 215});
}

TEST_CASE_METHOD(Workshop, "a late CPU function is asked to stop, and is waited for") {
    start();
    bool has_returned = false;
    const auto polite = [&](SchedTask& self) {
        has_returned = eventually([token = self.stop_token()] { return token.stop_requested(); });
    };
    CHECK_THROWS_AS(manager->create_task(polite).set_timeout(5ms).spawn().wait(), Timeout);
    CHECK(has_returned);
    CHECK_THROWS_AS(manager->create_task([] { std::this_thread::sleep_for(5ms); }).set_timeout(1ms).spawn().wait(),
                    Timeout);

    has_returned = false;
    const auto parent = [&] { manager->create_task(polite).spawn(); };
    CHECK_THROWS_AS(manager->create_task(parent).set_timeout(200ms).spawn().wait(), Timeout);
    CHECK_NOTHROW(manager->create_task([](SchedTask& self) { static_cast<void>(self.stop_token()); })
                      .set_timeout(1h)
                      .spawn()
                      .wait());
    CHECK_THROWS_AS(manager->create_sync_task().set_timeout(0s), UsageError);
    CHECK_THROWS_AS(manager->create_sync_task().set_timeout(std::chrono::duration<double>(NAN)), UsageError);
}

TEST_CASE_METHOD(Workshop, "waiting for an earlier reduction to fold does not count against a timeout") {
    start();
    Word sum = 0;
    manager
        ->create_task(
            [](Word& copy) {
                std::this_thread::sleep_for(1500ms);
                copy = 1;
            },
            reduce(sum, std::plus{}, 0))
        .spawn();
    const auto parent = [this](Word& copy) { task(Increment, CPU_ANY, inout(copy)).spawn(); };
    manager->create_task(parent, reduce(sum, std::plus{}, 0)).set_timeout(1s).spawn();
    manager->wait_all();
    CHECK(sum == 2);
}

} // namespace timeout_test
