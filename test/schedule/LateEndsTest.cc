#include "Catch.h"
#include "Workshop.h"

#include <atomic>
#include <thread>

namespace late_ends_test {

using namespace ceria;
using namespace ceria::test;

namespace {

/// A program that is slower than its device, and never waits.
struct SlowProgram : Workshop {
    static constexpr std::size_t words = 64;
    static constexpr std::uint64_t block_bytes = words * sizeof(Word);

    /// Returns once the device has run it. Asking for the statistics is no look at a task.
    HTask update(Words& block) {
        const std::uint64_t launches = manager->stats().launches;
        HTask spawned = task(Increment, GPU_ANY, inout(block)).spawn();
        while (manager->stats().launches == launches) std::this_thread::yield();
        return spawned;
    }
    void await_ends(std::uint64_t tasks) {
        while (manager->stats().tasks < tasks) std::this_thread::yield();
    }
};

} // namespace

TEST_CASE_METHOD(SlowProgram, "lent blocks stay on the device while the program keeps spawning") {
    start();
    std::vector<Words> blocks(4, Words(words));
    // Each pause of some milliseconds, on a busy machine, may cost a trip.
    constexpr Word sweeps = 100;
    for (Word sweep = 0; sweep < sweeps; ++sweep) {
        for (Words& block : blocks) update(block);
    }
    manager->wait_all();
    CHECK(blocks == std::vector(4, Words(words, sweeps)));
    CHECK(uploaded() < sweeps / 2 * blocks.size() * block_bytes);
    CHECK(downloaded() < sweeps / 2 * blocks.size() * block_bytes);
}

TEST_CASE_METHOD(SlowProgram, "an end that is put off comes by itself, or when anything looks") {
    start();
    Words block(words);
    for (int i = 0; i < 3; ++i) update(block);
    const HTask last = update(block);
    std::atomic<Word> seen = 0;
    const auto look = [&] { seen = block.back(); };
    switch (GENERATE(range(0, 5))) {
    case 0: await_ends(4); break;
    case 1: last.wait(); break;
    case 2:
        while (!last.done()) std::this_thread::yield();
        break;
    case 3: manager->create_task([&](std::span<const Word>) { look(); }, in(block)).spawn().wait(); break;
    default: manager->create_sync_task().wait_for(last).set_post(look).spawn().wait();
    }
    if (seen == 0) look();
    CHECK(seen == 4);
}

TEST_CASE_METHOD(SlowProgram, "a program that waits between its tasks gets its results with their kernels") {
    start();
    Words block(words);
    for (int i = 0; i < 20; ++i) update(block).wait();
    CHECK(manager->stats().lists == 20);
    // After it has gained from late ends, one more wait shows that it no longer does.
    for (int i = 0; i < 4; ++i) update(block);
    manager->wait_all();
    for (int i = 0; i < 2; ++i) update(block).wait();
    const std::uint64_t lists = manager->stats().lists;
    for (int i = 0; i < 20; ++i) update(block).wait();
    CHECK(manager->stats().lists == lists + 20);
    CHECK(block == Words(words, 46));
}

TEST_CASE_METHOD(SlowProgram, "a device that faults before a late write-back fails the task that owed it") {
    std::atomic<bool> faults = false;
    script.on_call = [&](const std::string& line) {
        if (line.starts_with("download") && faults.exchange(false)) throw DeviceError("the script faults");
    };
    start();
    Words block(words);
    for (int i = 0; i < 3; ++i) update(block);
    faults = true;
    task(Increment, GPU_ANY, inout(block)).spawn();
    CHECK_THROWS_AS(manager->wait_all(), DeviceError);
    manager.reset();
}

} // namespace late_ends_test
