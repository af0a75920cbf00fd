// Native functions in recordings, on a scripted device. `cuda/streams/CaptureTest.cc` has them on a card.

#include "Catch.h"
#include "Gate.h"
#include "ScriptedNative.h"
#include "Workshop.h"

#include <atomic>
#include <stdexcept>

namespace replay_calls_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Times = 10, CountDown };

struct Calls : Workshop {
    void open(NativeOptions options, unsigned seed = 1) {
        script.seed = seed;
        script.backends = {"OpenCL+CUDA"};
        script.limits.compute_units = 100;
        script.limits.buffer_alignment = 1;
        script.limits.repeats = true;
        start();
        const auto times = [this](const CudaStream& worker, Word factor, CudaRange<Word> x) {
            if (++calls == throwing_call) throw std::domain_error("planned");
            enqueue(worker, [=] {
                for (std::size_t i = 0; i < x.size(); ++i) x.data[i / x.cols * x.ld + i % x.cols] *= factor;
            });
        };
        const auto count_down = [](const CudaStream& worker, CudaRange<Word> left) {
            enqueue(worker, [=] { --*left.data; });
        };
        manager->gpu_register_native(Times, times, options);
        manager->gpu_register_native(CountDown, count_down, options);
    }

    template <class Range>
    void times(Word factor, Range&& x) {
        manager->create_task(Times, factor, inout(x)).set_cpu(GPU_ANY).spawn();
    }

    /// `x = 2 * (x + 1) + 1`
    template <class Range>
    Recording step_on(Range& x) {
        return manager->record([&] {
            task(Increment, GPU_ANY, inout(x)).spawn();
            times(2, x);
            task(Increment, GPU_ANY, inout(x)).spawn();
        });
    }

    std::atomic<int> calls = 0;
    int throwing_call = 0;
};

} // namespace

TEST_CASE_METHOD(Calls, "a native function stays in a replay only if it is registered as capturable") {
    const bool is_capturable = GENERATE(true, false);
    open({.capturable = is_capturable}, GENERATE(range(0U, 5U)));
    const Buffer<Word> x = manager->allocate<Word>(64);
    const Recording step = step_on(x);
    Gate gate;
    manager->create_task([&](std::span<const Word>) { gate.pass(); }, in(x)).spawn();
    for (int round = 0; round < 4; ++round) step.spawn();
    CHECK(manager->stats().unfinished == 1 + 4 * (is_capturable ? 1 : 3));
    gate.open();
    CHECK(contents(x) == Words(64, 45));
    CHECK(manager->stats().tasks == 1 + 4 * 3);
}

TEST_CASE_METHOD(Calls, "calls in a replay keep their order on several queues, and get packed and pitched tiles") {
    open({.concurrent = true, .capturable = true}, GENERATE(range(0U, 10U)));
    constexpr std::size_t ld = 256;
    Words matrix(4 * ld);
    const Recording step = manager->record([&] {
        task(Increment, GPU_ANY, inout(matrix)).spawn();
        for (std::size_t col = 0; col < ld; col += 64) {
            times(2, tile(matrix, ld, 0, col, 4, 32));
            times(3, pitched(tile(matrix, ld, 0, col, 4, 64)));
        }
    });
    for (int round = 0; round < 2; ++round) step.spawn().wait();
    for (std::size_t i = 0; i < matrix.size(); i += 16) CHECK(matrix[i] == (i % 64 < 32 ? 42 : 12));
    CHECK(manager->stats().lists == 2);
}

TEST_CASE_METHOD(Calls, "a call that throws fails its whole replay, and the next is skipped") {
    open({.capturable = true}, GENERATE(range(0U, 5U)));
    throwing_call = 2;
    const Buffer<Word> x = manager->allocate<Word>(64);
    const Buffer<Word> other = manager->allocate<Word>(64);
    task(Increment, GPU_ANY, inout(other)).spawn();
    const Recording step = step_on(x);
    const HTask first = step.spawn();
    const HTask second = step.spawn();
    const HTask third = step.spawn();
    first.wait();
    CHECK_THROWS_WITH(second.wait(), "planned");
    CHECK_THROWS_AS(third.wait(), Skipped);
    CHECK(calls == 2);
    CHECK(script.log({"launch increment"}).size() == 1 + 2 + 1);
    CHECK_THROWS_AS(x.read(), Skipped);
    CHECK(contents(other) == Words(64, 1));
}

TEST_CASE_METHOD(Calls, "a loop's calls are repeated on the device, and one that throws ends it") {
    script.rounds_a_batch = 10;
    open({.capturable = true});
    Words x(64, 1);
    Word left = 20;
    const Recording round = manager->record([&] {
        times(2, x);
        manager->create_task(CountDown, inout(left)).set_cpu(GPU_ANY).spawn();
    });
    round.spawn_while(in(left), 100).wait();
    CHECK(x == Words(64, 1U << 20U));
    CHECK(calls == 2);
    CHECK(manager->stats().tasks == 2 * 20);

    // A throw during a capture only makes the device call the function in the usual way.
    left = 20;
    script.rounds_a_batch = 1;
    script.on_call = [&](const std::string& line) {
        if (line == "call" && calls >= 4) throwing_call = calls + 1;
    };
    CHECK_THROWS_WITH(round.spawn_while(in(left), 100).wait(), "planned");
    CHECK(calls == 6);
    x.assign(64, 7);
    task(Increment, GPU_ANY, inout(x)).spawn().wait();
    CHECK(x == Words(64, 8));
}

} // namespace replay_calls_test
