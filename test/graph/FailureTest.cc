#include "Catch.h"
#include "ChildProcess.h"
#include "Gate.h"
#include "ScriptedDevice.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

namespace failure_test {

using namespace ceria;
using namespace ceria::test;

namespace {

struct Planned : std::runtime_error {
    Planned() : std::runtime_error("planned") {}
};

void fail(int& /*output*/) {
    throw Planned();
}

void increment(int& number) {
    ++number;
}

void assign(int from, int& to) {
    to = from;
}

} // namespace

TEST_CASE("an error reaches the waiter as it was thrown, dependants are skipped, and all else runs") {
    int broken = 0;
    int derived = 7;
    int apart = 0;
    TaskManager manager(plain_config());
    const HTask cause = manager.create_task(fail, inout(broken)).set_name("source").spawn();
    const HTask reader = manager.create_task(assign, in(broken), overwrite(derived)).set_name("reader").spawn();
    manager.create_task(increment, inout(derived)).spawn();
    manager.create_task(increment, inout(apart)).spawn();
    manager.create_task([&] { apart = -1; }).wait_for(reader).spawn();

    CHECK_THROWS_AS(manager.wait_all(), Planned);
    CHECK(derived == 7);
    CHECK(apart == 1);
    const std::vector<TaskFailure> failures = manager.failures();
    REQUIRE(failures.size() == 4);
    CHECK_HOLDS(failures[0].task, "\"source\" (FailureTest.cc:");
    CHECK_HOLDS(failures[3].message, "skipped after the failure of task \"source\"");
    CHECK_THROWS_AS(cause.wait(), Planned);
    try {
        reader.wait();
        FAIL("the reader was not skipped");
    } catch (const Skipped& skipped) {
        CHECK_THROWS_AS(std::rethrow_exception(skipped.cause()), Planned);
    }

    manager.create_task(increment, inout(derived)).spawn();
    manager.wait_all();
    CHECK(derived == 8);
    CHECK(manager.failures().empty());
}

TEST_CASE("a mark outlasts its task until it is overwritten or a wait throws the error") {
    int number = 0;
    int copy = 0;
    TaskManager manager(plain_config());
    const HTask cause = manager.create_task(fail, inout(number)).spawn();
    REQUIRE(eventually([&] { return cause.done(); }));
    const auto read = [&] { manager.create_task(assign, in(number), overwrite(copy)).spawn().wait(); };
    CHECK_THROWS_AS(read(), Skipped);

    SECTION("overwritten") {
        manager.create_task(assign, 5, overwrite(number)).spawn();
        read();
        CHECK(copy == 5);
        CHECK_THROWS_AS(manager.wait_all(), Planned);
    }
    SECTION("thrown") {
        CHECK_THROWS_AS(cause.wait(), Planned);
        number = 6;
        read();
        CHECK(copy == 6);
        manager.wait_all();
    }
}

TEST_CASE("an overwrite that was spawned before the failure lifts its mark too") {
    Gate gate;
    int number = 0;
    TaskManager manager(plain_config());
    manager.create_task([&](int& n) { gate.pass(), fail(n); }, inout(number)).spawn();
    const HTask repair = manager.create_task(assign, 5, overwrite(number)).spawn();
    static_cast<void>(manager.stats());
    gate.open();
    repair.wait();
    manager.create_task(increment, inout(number)).spawn().wait();
    CHECK(number == 6);
    CHECK_THROWS_AS(manager.wait_all(), Planned);
}

TEST_CASE("a task spawned before the error was thrown is still skipped, and ends after all that it follows") {
    Gate gate;
    int number = 0;
    TaskManager manager(plain_config());
    const HTask slow = manager.create_task([&] { gate.pass(); }).spawn();
    const HTask cause = manager.create_task(fail, inout(number)).spawn();
    const HTask reader = manager.create_task(increment, inout(number)).wait_for(slow).spawn();
    CHECK_THROWS_AS(cause.wait(), Planned);
    CHECK_FALSE(reader.done());
    gate.open();
    CHECK_THROWS_AS(reader.wait(), Skipped);
}

TEST_CASE("a group keeps its errors to itself, and its destructor throws one that nobody saw") {
    int mine = 0;
    int yours = 0;
    TaskManager manager(plain_config());
    const auto leave_unseen = [&] {
        TaskGroup failing(manager);
        TaskGroup sound(manager);
        failing.create_task(fail, inout(mine)).spawn();
        sound.create_task(increment, inout(yours)).spawn();
        CHECK_NOTHROW(sound.wait());
        CHECK_NOTHROW(manager.wait_all());
    };
    CHECK_THROWS_AS(leave_unseen(), Planned);

    const auto unwind = [&] {
        TaskGroup group(manager);
        group.create_task(fail, inout(mine)).spawn();
        throw std::out_of_range("other");
    };
    CHECK_THROWS_AS(unwind(), std::out_of_range);
    manager.create_task(increment, inout(mine)).spawn().wait();
    CHECK(mine == 1);
}

TEST_CASE("a post that takes the error sees it, and its marks stay until the group is waited for") {
    int number = 0;
    std::exception_ptr seen;
    bool plain_post_ran = false;
    TaskManager manager(plain_config());
    {
        TaskGroup group(manager);
        const HTask first = group.create_task(fail, inout(number))
                                .set_post([&](const std::exception_ptr& error) { seen = error; })
                                .spawn();
        REQUIRE(eventually([&] { return first.done(); }));
        CHECK_THROWS_AS(std::rethrow_exception(seen), Planned);
        int copy = 0;
        group.create_task(assign, in(number), overwrite(copy)).set_post([&] { plain_post_ran = true; }).spawn();
        CHECK_THROWS_AS(group.wait(), Skipped);
        CHECK(group.failures().size() == 2);
    }
    CHECK_FALSE(plain_post_ran);
    manager.create_task(increment, inout(number))
        .set_post([&](const std::exception_ptr& error) { seen = error; })
        .spawn()
        .wait();
    CHECK(seen == nullptr);
}

TEST_CASE("an error in a post, a block or a child fails the task") {
    int number = 0;
    TaskManager manager(plain_config());
    HTask task;
    SECTION("post") {
        task = manager.create_task(increment, inout(number)).set_post([] { throw Planned(); });
    }
    SECTION("block") {
        task = manager.create_task([](Block, int&) { throw Planned(); }, inout(number)).NDrange({100});
    }
    SECTION("child") {
        task = manager.create_task([&](int& lent) { manager.create_task(fail, inout(lent)).spawn(); }, inout(number));
    }
    task.spawn();
    CHECK_THROWS_AS(manager.create_task(increment, inout(number)).spawn().wait(), Skipped);
    CHECK_THROWS_AS(task.wait(), Planned);
}

TEST_CASE("a parent that handles its children's errors succeeds, and marks that stay pass to its outputs") {
    std::array<int, 3> numbers{};
    TaskManager manager(plain_config());
    const auto parent = [&](std::span<int> lent) {
        try {
            manager.create_task(fail, inout(lent[0])).spawn().wait();
        } catch (const Planned&) {
            lent[0] = 4;
        }
        manager.create_task(fail, inout(lent[1])).set_post([](const std::exception_ptr&) {}).spawn();
        HTask unwanted = manager.create_task(increment, inout(lent[2]));
        unwanted.cancel();
        unwanted.spawn();
    };
    const HTask task = manager.create_task(parent, inout(numbers)).spawn();
    for (int& number : numbers) manager.create_task(increment, inout(number)).spawn();
    task.wait();
    CHECK_THROWS_AS(manager.wait_all(), Skipped);
    CHECK(numbers == std::array{5, 1, 0});
}

TEST_CASE("marks that a parent took over from its children go when its group ends") {
    int number = 0;
    TaskManager manager(plain_config());
    const auto parent = [&](int& lent) {
        HTask unwanted = manager.create_task(increment, inout(lent));
        unwanted.cancel();
        unwanted.spawn();
    };
    TaskGroup(manager).create_task(parent, inout(number)).spawn();
    manager.create_task(increment, inout(number)).spawn().wait();
    CHECK(number == 1);
}

TEST_CASE("a very long chain is skipped without recursion") {
    Gate gate;
    int number = 0;
    TaskManager manager(plain_config());
    HTask last = manager.create_task([&](int& n) { gate.pass(), fail(n); }, inout(number)).spawn();
    for (int i = 0; i < 60'000; ++i) last = manager.create_task(increment, inout(number)).wait_for(last).spawn();
    gate.open();
    CHECK_THROWS_AS(manager.wait_all(), Planned);
    CHECK(manager.failures().size() == 60'001);
    for (int i = 0; i < 200'000; ++i) (last = manager.create_task([] {}).wait_for(last)).cancel();
}

TEST_CASE("a manager ends the process over an error that nobody saw", "[forks]") {
    const std::string unseen = last_words_of([] {
        TaskManager manager(plain_config());
        manager.create_task([] { throw Planned(); }).set_name("forgotten").spawn();
    });
    CHECK_HOLDS(unseen, "\"forgotten\"");
    CHECK_HOLDS(unseen, "planned\naborted");

    const std::string late = last_words_of([] {
        TaskManager manager(plain_config());
        const auto linger = [](SchedTask& task) {
            while (!task.stop_token().stop_requested()) std::this_thread::yield();
        };
        manager.create_task(linger).set_name("late").set_timeout(std::chrono::milliseconds(1)).spawn();
    });
    CHECK_HOLDS(late, "nobody waited for task \"late\"");
    CHECK(late.find("\"late\"") == late.rfind("\"late\""));

    const std::string words = last_words_of([] {
        int number = 0;
        TaskManager manager(plain_config());
        manager.create_task(fail, inout(number)).spawn();
        manager.create_task(increment, inout(number)).spawn();
        message_of<Skipped>([&] { manager.create_task(increment, inout(number)).spawn().wait(); });
    });
    CAPTURE(words);
    CHECK(words.empty());
}

TEST_CASE("a task may call exit under a static manager", "[forks]") {
    const std::string words = last_words_of([] {
        // This ends the child before the test program's own static objects are touched.
        std::atexit([] { _exit(0); });
        static TaskManager manager(plain_config());
        manager.create_task([] { std::exit(0); }).spawn().wait();
    });
    CAPTURE(words);
    CHECK(words.empty());
}

} // namespace failure_test
