#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <ceria/async.h>

#include <atomic>
#include <chrono>
#include <coroutine>
#include <thread>

namespace async_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

namespace {

void fail() {
    throw std::runtime_error("planned");
}

/// A coroutine that starts at once, and that nobody waits for.
struct Detached {
    struct promise_type { // NOLINT(readability-identifier-naming): the language's name
        Detached get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
};

/// Resumes one coroutine at a time, on the thread that calls `run_one`.
struct Loop {
    auto resumer() {
        return [this](std::coroutine_handle<> coroutine) { next = coroutine.address(); };
    }
    void run_one() {
        REQUIRE(eventually([&] { return next != nullptr; }));
        std::coroutine_handle<>::from_address(next.exchange(nullptr)).resume();
    }

    std::atomic<void*> next = nullptr;
};

Detached serve(Workshop& shop, Loop& loop, Words& words, std::string& error) {
    TaskGroup group(*shop.manager);
    group.create_task(Workshop::Increment, inout(words)).NDrange({words.size()}).set_cpu(gpu(0)).spawn();
    co_await end_of(group, loop.resumer());
    const HTask failing = shop.manager->create_task(fail).spawn();
    try {
        co_await end_of(failing, loop.resumer());
    } catch (const std::runtime_error& caught) {
        error = caught.what();
    }
}

} // namespace

TEST_CASE_METHOD(Workshop, "then() does not wait, and its callback comes after the tasks and what their posts spawn") {
    start();
    Gate gate;
    std::atomic<int> steps = 0;
    std::atomic<int> seen = -1;
    {
        TaskGroup group(*manager);
        const auto spawn_another = [&] { manager->create_task([&] { ++steps; }).spawn(); };
        group.create_task([&] { gate.pass(), ++steps; }).set_post(spawn_another).spawn();
        HTask late = group.create_task([&] { ++steps; });
        group.then(
            [&, own = std::make_unique<int>()](const std::exception_ptr& error) { seen = error ? -2 : steps.load(); });
        CHECK_HOLDS(message_of<UsageError>([&] { late.spawn(); }), "has ended");
        CHECK_HOLDS(message_of<UsageError>([&] { group.wait(); }), "after its then()");
    }
    CHECK(seen == -1);
    gate.open();
    manager->wait_all();
    CHECK(seen == 2);
    CHECK(manager->stats().tasks == 2);
}

TEST_CASE_METHOD(Workshop, "the callback of then() gets the first cause, after the marks have lifted") {
    start();
    Words x(2);
    std::string message;
    TaskGroup group(*manager);
    group.create_task([](std::span<Word>) { fail(); }, inout(x)).spawn();
    group.create_task(Increment, inout(x)).NDrange({2}).spawn();
    group.then([&](const std::exception_ptr& error) {
        message = message_of<std::runtime_error>([&] { std::rethrow_exception(error); });
        task(Increment, gpu(0), inout(x)).spawn();
    });
    manager->wait_all();
    CHECK(message == "planned");
    CHECK(x == Words{1, 1});
    CHECK(manager->stats().failures == 2);

    TaskGroup(*manager).then([](const std::exception_ptr&) { fail(); });
    CHECK_THROWS_WITH(manager->wait_all(), "planned");
}

TEST_CASE_METHOD(Workshop, "then() is refused inside a task and inside record(), and the group goes on") {
    start();
    TaskGroup group(*manager);
    const auto end = [&] { group.then([](const std::exception_ptr&) {}); };
    CHECK_HOLDS(message_of<UsageError>([&] { manager->create_task(end).spawn().wait(); }), "then() was called inside");
    CHECK_HOLDS(message_of<UsageError>([&] { static_cast<void>(manager->record(end)); }), "inside record()");
    group.create_task(fail).spawn();
    CHECK_THROWS_WITH(future_of(group).get(), "planned");
}

TEST_CASE_METHOD(Workshop, "the callback of then() may destroy the group, even before then() has returned") {
    start();
    std::atomic<int> calls = 0;
    for (int i = 0; i < 2000; ++i) {
        auto group = std::make_unique<TaskGroup>(*manager);
        TaskGroup& same = *group;
        same.then([&calls, own = std::move(group)](const std::exception_ptr& /*error*/) mutable {
            own = nullptr;
            ++calls;
        });
    }
    manager->wait_all();
    CHECK(calls == 2000);
}

TEST_CASE_METHOD(Workshop, "a then() that is refused keeps what its callback owns until the tasks have ended") {
    start();
    std::atomic<bool> has_ended = false;
    bool had_ended = false;
    const auto parent = [&] {
        TaskGroup group(*manager);
        group
            .create_task([&] {
                std::this_thread::sleep_for(20ms);
                has_ended = true;
            })
            .spawn();
        std::shared_ptr<void> array(nullptr, [&](void* /*array*/) { had_ended = has_ended; });
        group.then([own = std::move(array)](const std::exception_ptr& /*error*/) {});
    };
    CHECK_THROWS_AS(manager->create_task(parent).spawn().wait(), UsageError);
    CHECK(had_ended);
}

TEST_CASE_METHOD(Workshop, "the callback of then() is as urgent as the tasks that it follows") {
    start(Bench::scripted, plain_config(1));
    const bool follows_group = GENERATE(false, true);
    Gate is_busy;
    Gate gate;
    std::vector<int> order;
    manager->create_task([&] { is_busy.open(), gate.pass(); }).spawn();
    is_busy.pass();
    for (int i = 0; i < 3; ++i) manager->create_task([&] { order.push_back(0); }).spawn();
    Word word = 0;
    TaskGroup group(*manager);
    const HTask urgent = group.create_task(Increment, inout(word)).NDrange({1}).set_cpu(gpu(0)).set_priority(1).spawn();
    urgent.wait();
    const auto callback = [&](const std::exception_ptr& /*error*/) { order.push_back(1); };
    follows_group ? then(group, callback) : then(urgent, callback);
    gate.open();
    manager->wait_all();
    CHECK(order == std::vector{1, 0, 0, 0});
}

TEST_CASE_METHOD(Workshop, "futures and coroutines get the results and errors of tasks, replays and groups") {
    start();
    Words x(2);
    future_of(task(Increment, gpu(0), inout(x)).spawn()).get();
    CHECK(x == Words{1, 1});
    const Recording twice = manager->record([&] {
        for (int i = 0; i < 2; ++i) task(Increment, gpu(0), inout(x)).spawn();
    });
    future_of(twice.spawn()).get();
    CHECK(x == Words{3, 3});
    CHECK_THROWS_WITH(future_of(manager->create_task(fail).spawn()).get(), "planned");

    Loop loop;
    std::string error;
    serve(*this, loop, x, error);
    loop.run_one();
    CHECK(x == Words{4, 4});
    loop.run_one();
    CHECK(error == "planned");
    CHECK_NOTHROW(manager->wait_all());
}

TEST_CASE_METHOD(Workshop, "a task that has not started by its deadline ends with Timeout, and writes nothing") {
    start();
    const Where where = GENERATE(as<Where>{}, CPU_ANY, IO_ANY, gpu(0));
    Words x(2);
    const Buffer<Word> resident = manager->allocate<Word>(2);
    for (int i = 0; i < 2; ++i)
        task(Increment, where, inout(resident)).set_deadline(std::chrono::steady_clock::now() + 1h).spawn().wait();
    CHECK(contents(resident) == Words{2, 2});
    CHECK_THROWS_AS(task(Increment, where, inout(resident)).set_deadline({}).spawn().wait(), Timeout);

    Gate gate;
    const auto deadline = std::chrono::steady_clock::now() + 20ms;
    manager->create_task([&](std::span<Word>) { gate.pass(); }, inout(x)).spawn();
    const HTask late = task(Increment, where, inout(x)).set_deadline(deadline).spawn();
    CHECK(manager->stats().unfinished >= 1);
    std::this_thread::sleep_until(deadline);
    gate.open();
    CHECK_HOLDS(message_of<Timeout>([&] { late.wait(); }), "had not started by its deadline");
    CHECK(x == Words{0, 0});
}

TEST_CASE_METHOD(Workshop,
                 "requests that are bad, cancelled or late fail no other, and leave no device memory in use") {
    start();
    constexpr Word requests = 3000;
    std::atomic<Word> right = 0;
    const auto request = [&](Word number) {
        auto words = std::make_unique<Words>(1 + number % 7, number);
        const Buffer<Word> middle = manager->allocate<Word>(words->size());
        const Word fate = number % 100;
        TaskGroup group(*manager);
        if (fate == 1) group.create_task([](std::span<Word>) { fail(); }, inout(*words)).spawn();
        if (fate == 2) group.cancel();
        const auto deadline = std::chrono::steady_clock::now() + (fate == 3 ? 0h : 1h);
        const auto run = [&](HTask one) {
            one.NDrange({words->size()}).set_cpu(gpu(0)).set_deadline(deadline).spawn();
        };
        run(group.create_task(Assign, in(*words), overwrite(middle)));
        run(group.create_task(Increment, inout(middle)));
        run(group.create_task(Add, in(middle), inout(*words)));
        group.then([&right, number, fate, own = std::move(words)](const std::exception_ptr& error) {
            const bool is_to_fail = fate >= 1 && fate <= 3;
            if (bool(error) == is_to_fail && *own == Words(own->size(), is_to_fail ? number : 2 * number + 1)) ++right;
        });
    };
    {
        const std::jthread other([&] {
            for (Word number = 0; number < requests / 2; ++number) request(number);
        });
        for (Word number = requests / 2; number < requests; ++number) request(number);
    }
    manager->wait_all();
    CHECK(right == requests);
    CHECK(eventually([&] { return manager->stats().workers.back().memory_in_use == 0; }));
    const Stats stats = manager->stats();
    CHECK(stats.failures == requests / 100 * (4 + 3 + 3));
    CHECK(stats.unfinished + stats.workers.back().in_flight == 0);
}

} // namespace async_test
