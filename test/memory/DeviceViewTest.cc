// The program's own device memory, and its views of Buffers, on scripted devices.

#include "Catch.h"
#include "ScriptedStream.h"
#include "Workshop.h"

#include <ceria/detail/DeviceView.h>

#include <algorithm>
#include <deque>
#include <random>
#include <stdexcept>

namespace device_view_test {

using namespace ceria;
using namespace ceria::test;
using detail::DeviceHold;

namespace {

/// The streams and the program's memory outlive the manager.
struct Outside {
    ScriptedStream stream;
    ScriptedStream cuda_stream{"CUDA"};
    ScriptedStream stream_of_second{"OpenCL", 1};
    Words memory = counting(4096);
};

struct Streams : Outside, Workshop {
    Buffer<Word> adopt_memory(const ScriptedStream& on) {
        return detail::adopt_on<Word>(*manager, {memory.data()}, memory.size(), on.queue);
    }
    Buffer<Word> adopt_memory() { return adopt_memory(stream); }

    static std::span<Word> words_of(const DeviceHold& hold) {
        return {static_cast<Word*>(hold.spot().memory), hold.bytes() / sizeof(Word)};
    }

    /// Has a stream triple each word.
    static void triple(const Buffer<Word>& buffer, ScriptedStream& on) {
        const DeviceHold hold = detail::view_on<true>(buffer, on.queue);
        on.add([words = words_of(hold)] { std::ranges::for_each(words, [](Word& word) { word *= 3; }); });
    }

    /// Has a stream copy the words to `seen`.
    static void look(const Buffer<Word>& buffer, ScriptedStream& on, Words& seen) {
        const DeviceHold hold = detail::view_on<false>(buffer, on.queue);
        on.add([words = words_of(hold), &seen] { seen.assign(words.begin(), words.end()); });
    }

    static Config with_budget(std::uint64_t bytes) {
        Config config = plain_config();
        config.device_memory = bytes;
        return config;
    }
};

} // namespace

TEST_CASE_METHOD(Streams, "tasks work in adopted device memory after its stream's work, with no copy") {
    start();
    stream.add([&] { std::ranges::fill(memory, 7); });
    const Buffer<Word> x = adopt_memory();
    task(Increment, GPU_ANY, inout(x)).spawn();
    triple(x, stream);
    task(Increment, GPU_ANY, inout(x)).spawn().wait();

    CHECK(memory == Words(memory.size(), 25));
    CHECK(script.log({"upload", "download", "copy", "fill"}).empty());
    CHECK(manager->stats().workers.back().memory_held == 0);
}

TEST_CASE_METHOD(Streams, "adopted device memory has the result once a task has ended, wherever that ran") {
    script.devices = 2;
    Config config = plain_config();
    config.check = GENERATE(false, true);
    start(Bench::scripted, config);
    const Buffer<Word> x = adopt_memory();
    const Words ones(memory.size(), 1);
    Word added = 0;
    for (const Where where : {gpu(0), CPU_ANY, gpu(1), gpu(0)}) {
        task(Increment, where, inout(x)).spawn().wait();
        CHECK(memory == counting(memory.size(), ++added));
        task(Add, where, in(ones), reduce(x, std::plus{}, 0)).spawn().wait();
        CHECK(memory == counting(memory.size(), ++added));
    }
    std::ranges::fill(x.write(), 9);
    manager->wait_all();
    CHECK(memory == Words(memory.size(), 9));
}

TEST_CASE_METHOD(Streams, "adopted device memory is outside the budget, and is never evicted") {
    start(Bench::scripted, with_budget(8192));
    const Buffer<Word> x = adopt_memory();
    const Buffer<Word> others = manager->allocate<Word>(8 * 1024);
    for (std::size_t first = 0; first < others.size(); first += 1024) {
        task(Increment, GPU_ANY, inout(x)).spawn();
        task(Assign, GPU_ANY, in(x.slice(0, 1024)), overwrite(others.slice(first, 1024))).spawn();
    }
    manager->wait_all();
    CHECK(manager->stats().evictions > 0);
    CHECK(uploaded() == 0);
    CHECK(memory == counting(memory.size(), 8));
    CHECK(contents(others.slice(0, 1024)) == counting(1024, 1));
}

TEST_CASE_METHOD(Streams,
                 "memory on loan is not evicted, and a task that needs its room gets other room, or an error") {
    const bool has_more = GENERATE(true, false);
    if (!has_more) script.free_memory = 8192;
    start(Bench::scripted, with_budget(8192));
    const Buffer<Word> x = manager->adopt(counting(1536));
    const Buffer<Word> y = manager->allocate<Word>(1536);
    DeviceHold hold = detail::view_on<true>(x, stream.queue);
    const HTask crowded = task(Number, GPU_ANY, overwrite(y)).spawn();
    if (has_more) {
        CHECK(contents(y) == counting(y.size()));
    } else {
        CHECK_THROWS_AS(crowded.wait(), OutOfMemory);
    }

    stream.add([words = words_of(hold)] { words.front() = 99; });
    hold = {};
    task(Number, GPU_ANY, overwrite(y)).spawn().wait();
    CHECK(contents(x.slice(0, 2)) == Words{99, 1});
}

TEST_CASE_METHOD(Streams, "a view on a device conflicts with tasks and views as one on the host does") {
    start();
    const Buffer<Word> x = manager->adopt(counting(64));
    const DeviceHold hold = detail::view_on<false>(x.slice(0, 32), stream.queue);
    CHECK_HOLDS(message_of<UsageError>([&] { task(Increment, ANY, inout(x)).spawn(); }), "a live view from read_on()");
    CHECK_HOLDS(message_of<UsageError>([&] { triple(x, stream); }), "write_on() conflicts");
    triple(x.slice(32, 32), stream);
    CHECK(x.read()[33] == 99);
}

TEST_CASE_METHOD(Streams, "a view on a device reports a failure that has marked its elements") {
    start();
    const Buffer<Word> x = adopt_memory();
    manager->create_task([](std::span<Word>) { throw std::domain_error("sour"); }, inout(x)).spawn();
    CHECK_HOLDS(message_of<Skipped>([&] { triple(x, stream); }), "write_on() found elements spoilt by the failure");
    task(Number, GPU_ANY, overwrite(x)).spawn();
    triple(x, stream);
    CHECK(x.read()[5] == 15);
}

TEST_CASE_METHOD(Streams, "a view on a device throws if the device fails in bringing its elements") {
    std::atomic<bool> fails = true;
    script.on_call = [&](const std::string& call) {
        if (call.starts_with("upload") && fails.exchange(false)) throw DeviceError("the bus is down");
    };
    start();
    const Buffer<Word> x = manager->adopt(counting(64));
    Words seen;
    CHECK_HOLDS(message_of<DeviceError>([&] { look(x, stream, seen); }), "the device failed during read_on()");
    manager->wait_all();
    look(x, stream, seen);
    task(Increment, GPU_ANY, inout(x)).spawn().wait();
    CHECK(seen == counting(64));
    manager.reset();
}

TEST_CASE_METHOD(Streams, "memory that is given back can be adopted again at once, and its old handles are refused") {
    start();
    Buffer<Word> kept;
    for (int frame = 0; frame < 3; ++frame) {
        Buffer<Word> x = kept = adopt_memory();
        task(Increment, GPU_ANY, inout(x)).spawn();
        detail::give_back_on(x, stream.queue);
        stream.add([&] { memory.front() *= 10; });
    }
    CHECK_HOLDS(message_of<UsageError>([&] { task(Increment, ANY, inout(kept)).spawn(); }), "has been given back");
    CHECK_HOLDS(message_of<UsageError>([&] { contents(kept); }), "has been given back");
    manager->wait_all();
    stream.run_until();
    manager.reset();
    CHECK(memory[0] == 1110);
    CHECK(memory[1] == 4);
    CHECK(script.log({"download"}).empty());
}

TEST_CASE_METHOD(Streams, "a view on a device outlives its manager, and the host then gets what it wrote") {
    start();
    const Buffer<Word> x = manager->adopt(counting(64));
    DeviceHold hold = detail::view_on<true>(x, stream.queue);
    manager.reset();
    stream.add([words = words_of(hold)] { words[1] += words[63]; });
    hold = {};
    CHECK(x.read()[1] == 64);
    CHECK_HOLDS(message_of<UsageError>([&] { triple(x, stream); }), "after the TaskManager ended");
}

TEST_CASE_METHOD(Streams, "what cannot pass between a queue and a Buffer is refused with the cause") {
    script.devices = 2;
    start();
    Buffer<Word> x = adopt_memory();
    const auto refusal = [](auto action) { return message_of<UsageError>(action); };
    CHECK_HOLDS(refusal([&] { detail::adopt_on<Word>(*manager, {&memory[5]}, 1, stream.queue); }), "a Buffer already");
    CHECK_HOLDS(refusal([&] { triple(x, stream_of_second); }), "has adopted memory of gpu(0)");
    CHECK_HOLDS(refusal([&] { triple(x, cuda_stream); }), "does not use for CUDA");
    CHECK_HOLDS(refusal([&] { static_cast<void>(manager->record([&] { triple(x, stream); })); }), "write_on()");
    CHECK_HOLDS(refusal([&] { manager->create_task([&] { triple(x, stream); }).spawn().wait(); }), "inside a task");
    Buffer<Word> part = x.slice(0, 8);
    CHECK_HOLDS(refusal([&] { detail::give_back_on(part, stream.queue); }), "all of a Buffer");
    Words array(8);
    CHECK_HOLDS(refusal([&] { triple(manager->adopt(array), stream); }), "an adopted array");
    void* const odd = reinterpret_cast<std::byte*>(array.data()) + 1;
    CHECK_HOLDS(refusal([&] { detail::adopt_on<Word>(*manager, {odd}, 1, stream.queue); }), "not aligned");
}

TEST_CASE_METHOD(Streams, "on a shared card OpenCL kernels follow CUDA streams, and are refused the program's memory") {
    script.backends = {"OpenCL+CUDA"};
    start();
    const Buffer<Word> x = manager->allocate<Word>(64);
    task(Number, GPU_ANY, overwrite(x)).spawn();
    triple(x, cuda_stream);
    task(Increment, GPU_ANY, inout(x)).spawn();
    CHECK(x.read()[2] == 7);

    const Buffer<Word> own = adopt_memory(cuda_stream);
    const auto increment = [&] { task(Increment, GPU_ANY, inout(own)).spawn(); };
    CHECK_HOLDS(message_of<UsageError>(increment), "which only CUDA kernels can reach");
    CHECK_HOLDS(message_of<UsageError>([&] { manager->record(increment).spawn(); }), "only CUDA kernels can reach");
    task(Increment, CPU_ANY, inout(own)).spawn().wait();
    CHECK(memory == counting(memory.size(), 1));
}

TEST_CASE("random tasks, views and stream work on adopted and allocated memory give a serial run's bytes") {
    constexpr std::size_t size = 1024;
    for (unsigned seed = 1; seed <= 100; ++seed) {
        CAPTURE(seed);
        Streams bench;
        bench.script.seed = seed;
        bench.script.devices = 1 + seed % 2;
        bench.script.has_peers = seed % 4 == 1;
        bench.script.limits.merges = seed % 3 == 0;
        bench.script.limits.compute_units = seed % 5 < 2 ? 8 : 0;
        bench.memory = counting(size);
        Config config = Streams::with_budget(seed % 7 == 0 ? 3072 : 0);
        config.check = seed % 11 == 0;
        TaskManager& manager = bench.start(Bench::scripted, config);
        const std::array buffers{bench.adopt_memory(), manager.allocate<Word>(size)};
        std::array serial{counting(size), Words(size)};
        std::deque<std::pair<Words, Words>> looks; // What the stream saw, and what it should have.

        std::minstd_rand random(seed);
        for (int step = 0; step < 60; ++step) {
            const std::size_t which = random() % 2;
            const std::size_t count = 64 << random() % 3;
            const std::size_t first = random() % ((size - count) / 32) * 32;
            const Buffer<Word> part = buffers[which].slice(first, count);
            const Buffer<Word> other = buffers[1 - which].slice(first, count);
            const std::span own = std::span(serial[which]).subspan(first, count);
            const std::span others = std::span(serial[1 - which]).subspan(first, count);
            const Where where = random() % 6 == 0 ? CPU_ANY : random() % 4 == 0 ? GPU_ANY : gpu(0);
            const auto increment = [&] { bench.task(Workshop::Increment, where, inout(part)).spawn(); };
            const auto add_to_own = [&](Word amount) {
                std::ranges::for_each(own, [&](Word& word) { word += amount; });
            };
            switch (random() % 9) {
            case 0:
            case 1:
                increment();
                add_to_own(1);
                break;
            case 2:
                bench.task(Workshop::Assign, where, in(other), overwrite(part)).spawn();
                std::ranges::copy(others, own.begin());
                break;
            case 3:
                bench.task(Workshop::Add, where, in(other), reduce(part, std::plus{}, 0)).spawn();
                std::ranges::transform(own, others, own.begin(), std::plus{});
                break;
            case 4:
            case 5:
                Streams::triple(part, bench.stream);
                std::ranges::for_each(own, [](Word& word) { word *= 3; });
                break;
            case 6:
                Streams::look(part, bench.stream, looks.emplace_back(Words(), Words(own.begin(), own.end())).first);
                break;
            case 7: part.write()[0] = own[0] = step; break;
            default: manager.record([&] { increment(), increment(); }).spawn(); add_to_own(2);
            }
        }
        manager.wait_all();
        bench.stream.run_until();
        REQUIRE(bench.memory == serial[0]);
        REQUIRE(contents(buffers[0]) == serial[0]);
        REQUIRE(contents(buffers[1]) == serial[1]);
        for (const auto& [seen, expected] : looks) REQUIRE(seen == expected);
    }
}

} // namespace device_view_test
