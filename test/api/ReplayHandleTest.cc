#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <stdexcept>

namespace replay_handle_test {

using namespace ceria;
using namespace ceria::test;

namespace {

/// Its replays are a bundle of kernels, a bundle of CPU tasks, or single tasks.
struct Replays : Workshop {
    static constexpr Word steps = 100;

    Replays() {
        const Where where = GENERATE(gpu(0), CPU_ANY, cpu(1));
        start();
        recording = manager->record([&] {
            for (Word step = 0; step < steps; ++step) task(Increment, where, inout(x)).spawn();
        });
    }

    HTask hold_back() {
        return manager->create_task([this](std::span<Word>) { gate.pass(); }, inout(x)).set_cpu(IO_ANY).spawn();
    }

    Gate gate;
    Words x = Words(4);
    Recording recording;
};

} // namespace

TEST_CASE_METHOD(Replays, "a replay's handle ends with all its tasks, and others can wait for it") {
    hold_back();
    const HTask replay = recording.spawn();
    Word seen = 0;
    const HTask after = manager->create_task([&] { seen = x[0]; }).wait_for(replay).spawn();
    CHECK_FALSE(replay.done());
    gate.open();
    replay.wait();
    CHECK(replay.done());
    CHECK(x == Words(4, steps));
    after.wait();
    CHECK(seen == steps);
    CHECK(manager->stats().tasks == steps + 2);
    CHECK_THROWS_AS(HTask(replay).spawn(), UsageError);
}

TEST_CASE_METHOD(Replays, "a replay's wait throws the first of its errors, and they all count as seen") {
    const HTask cause =
        manager->create_task([](std::span<Word>) { throw std::domain_error("planned"); }, inout(x)).spawn();
    const HTask replay = recording.spawn();
    const HTask after = manager->create_task([] {}).wait_for(replay).spawn();
    CHECK_HOLDS(message_of<Skipped>([&] { replay.wait(); }), "planned");
    CHECK_THROWS_AS(replay.wait(), Skipped);
    CHECK_THROWS_AS(after.wait(), Skipped);
    CHECK_THROWS_AS(cause.wait(), std::domain_error);
    CHECK_NOTHROW(manager->wait_all());
    recording.spawn().wait();
    CHECK(x == Words(4, steps));
}

TEST_CASE_METHOD(Replays, "cancelling a replay leaves the others alone") {
    const HTask first = recording.spawn();
    hold_back();
    const HTask second = recording.spawn();
    second.cancel();
    gate.open();
    CHECK_NOTHROW(first.wait());
    CHECK_THROWS_AS(second.wait(), Cancelled);
    manager->wait_all();
    CHECK(x == Words(4, steps));
}

TEST_CASE("a recording of no tasks gives a handle that is done, and one of no manager an empty handle") {
    TaskManager manager(plain_config());
    const HTask replay = manager.record([] {}).spawn();
    CHECK(replay.done());
    CHECK_NOTHROW(replay.wait());
    CHECK_FALSE(Recording().spawn());
}

} // namespace replay_handle_test
