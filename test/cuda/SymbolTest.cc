// These need a card.

#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <array>

namespace symbol_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Command { Weigh, Scale, Prime, Count, Publish, Fill };

constexpr const char* kernels = R"(
    #define I (blockIdx.x * blockDim.x + threadIdx.x)
    __constant__ unsigned weights[4];
    namespace filter { static __constant__ float gain; __device__ unsigned bias; }
    __constant__ unsigned primes[4] = {2, 3, 5, 7};
    __device__ unsigned calls = 100, results[4];
    __constant__ unsigned unused[2];
    __global__ void weigh(unsigned* x) { x[I] += weights[I % 4]; }
    __global__ void scale(float* x) {
        extern __shared__ float staged[];
        staged[threadIdx.x] = x[I] * filter::gain;
        x[I] = staged[threadIdx.x] + filter::bias;
    }
    __global__ void prime(unsigned* x) {
        for (int i = 0; i < 2000; ++i) x[I] += primes[(I + 4 * (x[I] & 1)) % 4];
    }
    __global__ void count(unsigned* before) { *before = atomicAdd(&calls, 1); }
    __global__ void publish() { results[I] = 2 * weights[I]; }
    __global__ void fill(unsigned value, unsigned* x) { x[I] = value + I; })";

struct Symbols {
    Symbols() {
        int command = Weigh;
        for (const char* name : {"weigh", "scale", "prime", "count", "publish", "fill"})
            manager.gpu_register_source(command++, kernels, name);
    }

    template <class... Arguments>
    HTask task(Command command, std::size_t items, const Arguments&... arguments) {
        return manager.create_task(command, arguments...).NDrange({items});
    }
    template <class... Arguments>
    std::string refusal(Command command, const Arguments&... arguments) {
        return message_of<ArgumentError>([&] { task(command, 1, arguments...).spawn().wait(); });
    }

    TaskManager manager{{.devices = "cuda", .device_memory = 200 << 20}};
};

} // namespace

TEST_CASE_METHOD(Symbols, "tasks side by side each see their own symbol, and those with the same one fuse", "[.cuda]") {
    const std::size_t kinds = GENERATE(1, 3, 90);
    std::vector<Words> tables;
    for (Word i = 0; i < kinds; ++i) tables.push_back(counting(4, 10 * i));
    std::vector<Words> outs(90, Words(4));
    Gate open;
    const HTask gate = manager.create_task([&] { open.pass(); }).spawn();
    for (std::size_t i = 0; i < outs.size(); ++i)
        task(Weigh, 4, inout(outs[i]), symbol("weights", in(tables[i % kinds]))).wait_for(gate).spawn();
    open.open();
    manager.wait_all();
    for (std::size_t i = 0; i < outs.size(); ++i) CHECK(outs[i] == tables[i % kinds]);
    if (kinds <= 3) CHECK(manager.stats().launches < 30);
}

TEST_CASE_METHOD(Symbols, "a symbol has what earlier tasks wrote, in replays too", "[.cuda]") {
    const Buffer<Word> table = manager.allocate<Word>(4);
    const Buffer<Word> sums = manager.allocate<Word>(4);
    const auto steps = [&] {
        for (const Word value : {10U, 200U}) {
            task(Fill, 4, value, overwrite(table)).spawn();
            task(Weigh, 4, symbol("weights", in(table)), inout(sums)).spawn();
        }
    };
    steps();
    const Recording recording = manager.record(steps);
    for (int replay = 0; replay < 4; ++replay) recording.spawn();
    CHECK(contents(sums) == Words{1050, 1060, 1070, 1080});
}

TEST_CASE_METHOD(Symbols, "symbols stand anywhere, and a short one leaves zeros", "[.cuda]") {
    std::array<float, 2> x{1, 2};
    const float gain = 3;
    const Word bias = 10;
    const Words two{8, 9};
    task(Scale, 2, symbol("filter::gain", in(gain)), inout(x), local<float>(2), symbol("::filter::bias", in(bias)),
         symbol("unused", in(two)))
        .spawn()
        .wait();
    CHECK(x == std::array<float, 2>{13, 16});

    const Words four = counting(4, 1);
    Words seen(4);
    task(Publish, 4, symbol("weights", in(four)), symbol("results", overwrite(seen))).spawn().wait();
    CHECK(seen == Words{2, 4, 6, 8});
    task(Publish, 4, symbol("weights", in(two)), symbol("results", overwrite(seen))).spawn().wait();
    CHECK(seen == Words{16, 18, 0, 0});
}

TEST_CASE_METHOD(Symbols, "a task that names no symbol sees the variable's own value", "[.cuda]") {
    const Words ones(4, 1);
    std::vector<Buffer<Word>> outs;
    for (std::size_t i = 0; i < 200; ++i) {
        const auto out = inout(outs.emplace_back(manager.allocate<Word>(4)));
        (i % 5 == 0 ? task(Prime, 4, out, symbol("primes", in(ones))) : task(Prime, 4, out)).spawn();
    }
    for (std::size_t i = 0; i < outs.size(); ++i)
        CHECK(contents(outs[i]) == (i % 5 == 0 ? Words(4, 2000) : Words{4000, 6000, 10000, 14000}));

    Word own = 7;
    Words before(2);
    task(Count, 1, overwrite(before[0]), symbol("calls", inout(own))).spawn().wait();
    task(Count, 1, overwrite(before[1])).spawn().wait();
    CHECK(before == Words{7, 100});
    CHECK(own == 8);
}

TEST_CASE_METHOD(Symbols, "a symbol that is missing or does not suit is refused with the cause", "[.cuda]") {
    Words x(4);
    Words table(4);
    const Words five(5);
    const auto weights = symbol("weights", in(table));
    task(Weigh, 4, inout(x), weights).spawn().wait();
    CHECK_HOLDS(refusal(Weigh, inout(x)), "reads `__constant__ weights`, which has no value");
    CHECK_HOLDS(refusal(Weigh, inout(x), symbol("weight", in(table))), "no such variable; it has ");
    CHECK_HOLDS(refusal(Weigh, inout(x), symbol("weights", in(five))), "a variable of 16 bytes");
    CHECK_HOLDS(refusal(Weigh, inout(x), symbol("weights", inout(table))), "which no kernel can write");
    CHECK_HOLDS(refusal(Weigh, inout(x), weights, weights), "so is an earlier one");
    CHECK_HOLDS(refusal(Weigh, inout(x), weights, symbol("filter::gain", in(table[0]))), "a floating-point number");
}

} // namespace symbol_test
