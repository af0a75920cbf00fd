#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <chrono>
#include <thread>

namespace eviction_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t tile_words = 4096;
constexpr std::size_t tile_bytes = tile_words * sizeof(Word);

Config with_room_for(std::size_t tiles) {
    Config config = plain_config();
    config.device_memory = tiles * tile_bytes;
    return config;
}

/// Keeps the tasks that wait for it from starting until all have been spawned.
struct Starter {
    explicit Starter(TaskManager& manager) : task(manager.create_task([this] { gate.pass(); }).spawn()) {}

    Gate gate;
    HTask task;
};

} // namespace

TEST_CASE_METHOD(Workshop, "a job ten times the budget is right, and moves each tile about once a sweep",
                 "[device][portable]") {
    // The scripted device's kernels seem slow and narrow, as they do on a busy card.
    script.limits.compute_units = 100;
    script.limits.groups_at_once = 1000;
    script.on_call = [](const std::string& line) {
        if (line.starts_with("wait for")) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    };
    start(GENERATE(Bench::scripted, Bench::real), with_room_for(8));
    const bool waits_between_sweeps = GENERATE(true, false);
    const Buffer<Word> x = manager->adopt(counting(80 * tile_words));
    std::optional<Starter> starter;
    for (int sweep = 0; sweep < 5; ++sweep) {
        if (sweep == 0 || waits_between_sweeps) starter.emplace(*manager);
        for (std::size_t i = 0; i < 80; ++i)
            task(Increment, GPU_ANY, inout(x.slice(i * tile_words, tile_words))).wait_for(starter->task).spawn();
        if (sweep != 4 && !waits_between_sweeps) continue;
        starter->gate.open();
        manager->wait_all();
    }
    CHECK(contents(x) == counting(80 * tile_words, 5));
    CHECK(manager->stats().evictions >= 72);
    // What is on the device when a sweep ends need not move in the next, nor need a tile whose next task is ready.
    CHECK(uploaded() / tile_bytes <= (waits_between_sweeps ? 80 + 4 * 75 : 100));
    CHECK(downloaded() == uploaded());
}

TEST_CASE_METHOD(Workshop, "eviction keeps what the waiting tasks need, not what was used last") {
    start(Bench::scripted, with_room_for(4));
    const Buffer<Word> x = manager->adopt(counting(12 * tile_words));
    const Buffer<Word> sum = manager->allocate<Word>(tile_words);
    Starter starter(*manager);
    // Tile 0 is the least recently used whenever room is needed, and the only one that is used again.
    for (const std::size_t i : {0, 1, 2, 3, 4, 5, 0, 6, 7, 8, 9, 10, 11, 0}) {
        task(Add, GPU_ANY, in(x.slice(i * tile_words, tile_words)), inout(sum)).wait_for(starter.task).spawn();
    }
    starter.gate.open();
    CHECK(sum.read()[1] == 66 * tile_words + 14);
    CHECK(uploaded() == 12 * tile_bytes);
    CHECK(downloaded() == tile_bytes);
}

TEST_CASE_METHOD(Workshop, "a driver with less memory than it reported costs evictions and no data") {
    script.free_memory = 5 * tile_bytes;
    start();
    const Buffer<Word> x = manager->adopt(counting(40 * tile_words));
    for (int sweep = 0; sweep < 2; ++sweep) {
        for (std::size_t i = 0; i < 40; ++i)
            task(Increment, GPU_ANY, inout(x.slice(i * tile_words, tile_words))).spawn();
        manager->wait_all();
    }
    CHECK(manager->stats().evictions > 0);
    CHECK_HOLDS(message_of<OutOfMemory>(
                    [&] { task(Assign, GPU_ANY, in(x), overwrite(manager->allocate<Word>(x.size()))).spawn().wait(); }),
                "no more memory");
    task(Increment, ANY, inout(x)).spawn().wait();
    task(Increment, GPU_ANY, inout(x.slice(0, 4 * tile_words))).spawn().wait();
    CHECK(contents(x.slice(4 * tile_words - 1, 2)) == Words{4 * tile_words + 3, 4 * tile_words + 3});
}

TEST_CASE_METHOD(Workshop, "a task that one device cannot hold runs on one that can") {
    script.devices = 2;
    script.devices_in_place = 1;
    start(Bench::scripted, with_room_for(1));
    Words x(2 * tile_words);
    manager->warm_up();
    for (int i = 0; i < 20; ++i) task(Increment, GPU_ANY, inout(x)).spawn();
    manager->wait_all();
    CHECK(x == Words(2 * tile_words, 20));
    CHECK_HOLDS(message_of<OutOfMemory>([&] { task(Increment, gpu(1), inout(x)).spawn().wait(); }), "budget is 16384");
    CHECK(x == Words(2 * tile_words, 20));
}

TEST_CASE_METHOD(Workshop, "a range over 4 GiB is right, or names the device's limit", "[device][portable][huge]") {
    start(GENERATE(Bench::real, Bench::real_in_place));
    constexpr std::uint64_t size = (std::uint64_t{1} << 30U) + 1024;
    register_kernel(*manager, 10, "kernel void last(ulong n, global uint* x) { x[n - 1] += 5; x[1023] += 1; }", "last");
    const Buffer<Word> x = manager->allocate<Word>(size);
    try {
        manager->create_task(10, size, inout(x)).no_NDrange().spawn().wait();
        CHECK(contents(x.slice(size - 2, 2)) == Words{0, 5});
        CHECK(contents(x.slice(1023, 1)) == Words{1});
    } catch (const OutOfMemory& error) {
        CHECK_HOLDS(error.what(), "4294971392 bytes, but the device");
    }
}

TEST_CASE_METHOD(Workshop, "memory that a list still uses is not given to a later task") {
    start(Bench::scripted, with_room_for(2));
    script.is_prompt = GENERATE(true, false);
    const Words x = counting(50 * tile_words);
    Words y(x.size());
    for (std::size_t i = 0; i < x.size(); i += tile_words)
        task(Assign, GPU_ANY, in(&x[i], tile_words), overwrite(&y[i], tile_words)).spawn();
    manager->wait_all();
    CHECK(y == x);
}

TEST_CASE_METHOD(Workshop, "a new Buffer or array at a freed one's address has its own contents") {
    start();
    Words storage(64);
    for (Word round = 0; round < 4; ++round) {
        Words result(64);
        std::ranges::fill(storage, round);
        if (round % 2 == 0) {
            task(Assign, GPU_ANY, in(manager->adopt(storage)), overwrite(result)).spawn().wait();
        } else {
            task(Assign, GPU_ANY, in(storage), overwrite(result)).spawn().wait();
        }
        CHECK(result == Words(64, round));
    }
}

TEST_CASE_METHOD(Workshop, "a range that grows step by step keeps only its latest copy") {
    start(Bench::scripted, with_room_for(8));
    const Buffer<Word> log = manager->adopt(counting(2 * tile_words));
    Word first = 1;
    for (std::size_t size = 64; size <= log.size(); size += 64)
        task(Assign, GPU_ANY, in(log.slice(0, size)), overwrite(first)).spawn().wait();
    CHECK(first == 0);
    CHECK(manager->stats().evictions == 0);
}

TEST_CASE_METHOD(Workshop, "a long write-back waits to see whether its chain goes on") {
    Gate gate;
    script.on_call = [&](const std::string& line) {
        if (line == "launch increment x1") gate.pass();
    };
    start();
    Words x(2U << 20U);
    task(Number, GPU_ANY, overwrite(x)).spawn().wait();
    for (int link = 0; link < 2; ++link) {
        task(Increment, GPU_ANY, inout(x)).spawn();
        static_cast<void>(manager->stats());
    }
    gate.open();
    manager->wait_all();
    CHECK(x == counting(x.size(), 2));
    CHECK(downloaded() == 2 * x.size() * sizeof(Word));
}

} // namespace eviction_test
