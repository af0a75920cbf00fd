// Small programs whose traces the tests read. Usage: traced SCENARIO [VARIANT]

#include "Steps.h"

#include <ceria/ceria.h>
#include <ceria/opencl.h>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace ceria;
using namespace std::chrono_literals;
using Ints = std::vector<unsigned>;

constexpr std::size_t million = 1 << 20;

enum Command { Add, Copy, Called, Churn, Native };

constexpr const char* opencl_kernels = R"(
kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }
kernel void copy(global const uint* x, global uint* y) { y[get_global_id(0)] = x[get_global_id(0)]; }
kernel void called(global uint* x, uint n) { x[get_global_id(0)] += n; }
kernel void caller(global uint* x) { called(x, 1); }
kernel void churn(global const uint* x, global uint* y, uint rounds) {
    uint value = x[get_global_id(0)];
    for (uint i = 0; i < rounds; ++i) value = (value ^ value >> 15) * 1664525u + 1;
    y[get_global_id(0)] = value;
})";

constexpr const char* cuda_kernels = R"(
__device__ unsigned id() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void add(unsigned* x, unsigned n) { x[id()] += n; }
__global__ void copy(const unsigned* x, unsigned* y) { y[id()] = x[id()]; }
__global__ void churn(const unsigned* x, unsigned* y, unsigned rounds) {
    unsigned value = x[id()];
    for (unsigned i = 0; i < rounds; ++i) value = (value ^ value >> 15) * 1664525u + 1;
    y[id()] = value;
})";

std::string variant;

/// Its kernels are CUDA's under `CERIA_DEVICES=cuda`.
struct Manager : TaskManager {
    Manager() {
        const bool is_cuda = Config().devices == "cuda";
        const char* const kernels = is_cuda ? cuda_kernels : opencl_kernels;
        gpu_register_source(Add, kernels, "add");
        gpu_register_source(Copy, kernels, "copy");
        gpu_register_source(Churn, kernels, "churn");
        if (!is_cuda) gpu_register_source(Called, kernels, "called");
    }
};

HTask nap(TaskManager& manager, const char* name, std::chrono::milliseconds time, int& cell) {
    HTask task = manager.create_task([time](int&) { std::this_thread::sleep_for(time); }, inout(cell));
    return task.set_name(name);
}

void host() {
    TaskManager manager;
    int x = 0;
    int y = 0;
    int z = 0;
    const HTask first = nap(manager, "first", 20ms, x).spawn();
    first.wait();
    trace_event("half way");
    nap(manager, "short", 1ms, y).wait_for(first).set_cpu(IO_ANY).spawn();
    nap(manager, "long", 300ms, x).set_post([] { trace_event("in a post"); }).spawn();
    const auto parent = [&](const int&, const int&, int& cell) { nap(manager, "child", 10ms, cell).spawn().wait(); };
    manager.create_task(parent, in(x), in(y), inout(z)).set_name("parent").spawn();
    manager.wait_all();
}

void joined() {
    TaskManager manager;
    int x = 0;
    int y = 0;
    int z = 0;
    HTask both = manager.create_sync_task();
    both.wait_for(nap(manager, "left", 1ms, x).spawn()).wait_for(nap(manager, "right", 1ms, y).spawn()).spawn();
    nap(manager, "last", 1ms, z).wait_for(manager.create_sync_task().wait_for(both).spawn()).spawn().wait();
}

/// The variant is the number of rows.
void tall() {
    TaskManager manager;
    const std::size_t rows = std::stoul(variant);
    Ints matrix(2 * rows);
    manager.create_task([](SchedTask&) {}, inout(tile(matrix, 2, 0, 0, rows, 1))).spawn().wait();
}

void named() {
    TaskManager manager;
    int x = 0;
    nap(manager, variant.c_str(), 1ms, x).spawn();
    manager.create_task([](int&) { throw std::runtime_error(variant); }, inout(x))
        .set_post([](const std::exception_ptr&) {})
        .spawn();
    trace_event(variant);
    manager.wait_all();
}

/// Prints each task's mode, offset, width and rows. It waits now and then, so that many predecessors have ended.
void overlapping() {
    TaskManager manager;
    constexpr std::size_t side = 16;
    Ints matrix(side * side);
    std::mt19937 dice(7);
    for (int i = 0; i < 400; ++i) {
        const bool is_tile = dice() % 2 == 0;
        const std::size_t first = dice() % matrix.size();
        const std::size_t width =
            1 + dice() % (is_tile ? side - first % side : std::min<std::size_t>(40, matrix.size() - first));
        const std::size_t rows = is_tile ? 1 + dice() % (side - first / side) : 1;
        const char mode = "rrrw++"[dice() % 6];
        const auto spawn = [&](const auto& range) {
            const auto nothing = [](SchedTask&) {};
            if (mode == 'r') manager.create_task(nothing, in(range)).spawn();
            if (mode == 'w') manager.create_task(nothing, inout(range)).spawn();
            if (mode == '+') manager.create_task(nothing, reduce(range, std::plus<>(), 0U)).spawn();
        };
        is_tile ? spawn(tile(matrix, side, first / side, first % side, rows, width))
                : spawn(std::span(matrix).subspan(first, width));
        std::printf("%c %zu %zu %zu\n", mode, first, width, rows);
        if (dice() % 8 == 0) manager.wait_all();
    }
    manager.wait_all();
}

void flood() {
    TaskManager manager;
    Ints cells(4);
    for (std::size_t i = 0, count = std::stoul(variant); i < count; ++i)
        manager.create_task([](unsigned& cell) { ++cell; }, inout(cells[i % cells.size()])).spawn();
    manager.wait_all();
}

void ending() {
    TaskManager manager;
    int x = 0;
    int y = 0;
    const HTask first = nap(manager, "fine", 1ms, y).spawn();
    first.wait();
    if (variant == "exit") std::exit(0);
    if (variant == "kill") {
        std::this_thread::sleep_for(1s);
        std::raise(SIGKILL);
    }
    if (variant == "late") {
        nap(manager, "slow", 20ms, x).set_timeout(1ms).spawn();
        return;
    }
    manager.create_task([](int&) { throw std::runtime_error("out of cheese"); }, inout(x)).set_name("bad").spawn();
    nap(manager, "after", 1ms, x).spawn();
    if (variant == "uncaught") manager.wait_all();
}

void managers() {
    int x = 0;
    {
        TaskManager first;
        TaskManager second;
        nap(first, "in the first", 1ms, x).spawn().wait();
        nap(second, "in the second", 1ms, x).spawn().wait();
        trace_event("in both");
    }
    TaskManager third;
    nap(third, "in the third", 1ms, x).spawn().wait();
    if (const pid_t child = fork(); child != 0) {
        waitpid(child, nullptr, 0);
        return;
    }
    execl("/proc/self/exe", "traced", "flood", "5", nullptr);
}

/// The pictures in the docs are of this. The variant is the kernel's rounds.
void stream() {
    Manager manager;
    const bool is_gpu = manager.devices().at(0).kind == DeviceInfo::Kind::gpu;
    const std::size_t piece = is_gpu ? 2 * million : million;
    const std::size_t pieces = is_gpu ? 24 : 3;
    std::pmr::vector<unsigned> x(pieces * piece, 1, manager.pinned_memory());
    std::pmr::vector<unsigned> y(x.size(), manager.pinned_memory());
    for (unsigned round = 0; round < (is_gpu ? 4 : 1); ++round) {
        std::ranges::fill(x, round);
        trace_event("round");
        for (std::size_t first = 0; first < x.size(); first += piece) {
            manager.create_task(Churn, in(&x[first], piece), overwrite(&y[first], piece), std::stoul(variant))
                .NDrange({piece})
                .spawn();
        }
        manager.wait_all();
    }
    const Stats stats = manager.stats();
    std::printf("%zu %zu %zu %zu\n", stats.lists, stats.launches, stats.bytes_uploaded, stats.bytes_downloaded);
}

/// A kernel, a CPU function, a native function and a kernel, each of which needs the one before it.
void mixed() {
    Manager manager;
    manager.gpu_register_native(Native, [](OpenClQueue worker, OpenClRange<unsigned> range) {
        const unsigned seven = 7;
        check_opencl(clEnqueueFillBuffer(worker.queue, range.memory, &seven, 4, 4 * range.offset, 4 * million, 0,
                                         nullptr, nullptr),
                     "fill");
    });
    Ints x(million);
    manager.create_task(Add, inout(x), 1).NDrange({x.size()}).spawn();
    manager.create_task([](std::span<unsigned>) { std::this_thread::sleep_for(5ms); }, inout(x))
        .set_name("host")
        .spawn();
    manager.create_task(Native, inout(x)).set_name("native").spawn();
    manager.create_task(Add, inout(x), 1).NDrange({x.size()}).spawn();
    manager.wait_all();
}

void replayed() {
    Manager manager;
    Buffer<unsigned> x = manager.allocate<unsigned>(256);
    const Recording steps = manager.record([&] {
        for (int i = 0; i < 50; ++i) manager.create_task(Add, inout(x), 1).NDrange({x.size()}).spawn();
    });
    for (int i = 0; i < 6; ++i) steps.spawn();
    std::printf("%u\n", x.read()[0]);
}

void evicting() {
    Manager manager;
    Buffer<unsigned> x = manager.allocate<unsigned>(4 * million);
    for (std::size_t i = 0; i < 32; ++i)
        manager.create_task(Add, inout(x.slice(i % 16 * million / 4, million / 4)), 1).NDrange({256}).spawn();
    manager.wait_all();
    std::printf("%zu\n", manager.stats().evictions);
}

/// Goes over more lent memory than the tests give the device, in a fixed order and with no wait.
void thrashing() {
    Manager manager;
    Ints x(2 * million);
    HTask last = manager.create_sync_task().spawn();
    for (std::size_t i = 0; i < 64; ++i) {
        const std::span part(&x[i % 8 * million / 4], million / 4);
        last = manager.create_task(Add, inout(part), 1).NDrange({256}).wait_for(last).spawn();
    }
    manager.wait_all();
}

void reading() {
    Manager manager;
    Ints table(million);
    std::iota(table.begin(), table.end(), 0);
    Ints result(256);
    const Buffer<unsigned> buffer = manager.adopt(Ints(table));
    for (unsigned round = 0; round < 6; ++round) {
        if (variant == "refilled") std::iota(table.begin(), table.end(), round);
        HTask task = variant == "buffer"    ? manager.create_task(Copy, in(buffer), overwrite(result))
                     : variant == "updated" ? manager.create_task(Add, inout(table), 1)
                                            : manager.create_task(Copy, in(table), overwrite(result));
        task.NDrange({variant == "updated" ? table.size() : result.size()}).spawn().wait();
    }
}

void writing() {
    Manager manager;
    const Ints x(256);
    Ints y(variant == "busy" ? million : 16 * million);
    const unsigned rounds = variant == "busy" ? million : 1;
    HTask task = variant == "overwrite" ? manager.create_task(Churn, in(x), overwrite(y), rounds)
                                        : manager.create_task(Churn, in(x), inout(y), rounds);
    task.NDrange({x.size()}).spawn().wait();
}

/// The tasks are all ready at once, since they wait for one that ends after they are spawned.
void small() {
    Manager manager;
    Ints x(256 * 256);
    std::atomic<bool> are_spawned = false;
    const HTask gate = manager.create_task([&] { are_spawned.wait(false); }).spawn();
    for (std::size_t i = 0; i < 256; ++i) {
        const bool is_called = variant == "called" || variant == "chained";
        HTask task =
            manager.create_task(is_called ? Called : Add, inout(&x[variant == "chained" ? 0 : 256 * i], 256), 1);
        variant == "deep" ? task.NDrange({256, 1, 1}) : task.NDrange({variant == "ragged" ? i + 1 : 256}, {1});
        if (variant == "grouped") task.NDrange({i % 20 + 1}, {i % 20 + 1});
        task.wait_for(gate).spawn();
    }
    are_spawned = true;
    are_spawned.notify_all();
    manager.wait_all();
}

void stepping() {
    Manager manager;
    Buffer<unsigned> x = manager.allocate<unsigned>(256);
    TaskGroup group(manager, variant == "max_in_flight" ? 1 : 100);
    for (int step = 0; step < 40; ++step) {
        group.create_task(Add, inout(x), 1).NDrange({x.size()}).spawn();
        if (variant == "wait_all") manager.wait_all();
        if (variant == "read") static_cast<void>(x.read());
    }
    manager.wait_all();
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): one scenario is that nobody catches an error
    const std::map<std::string, void (*)()> scenarios{
        {"host", host},          {"named", named},       {"overlapping", overlapping}, {"flood", flood},
        {"ending", ending},      {"managers", managers}, {"stream", stream},           {"mixed", mixed},
        {"replayed", replayed},  {"evicting", evicting}, {"reading", reading},         {"writing", writing},
        {"small", small},        {"stepping", stepping}, {"joined", joined},           {"tall", tall},
        {"thrashing", thrashing}};
    if (argc > 2) variant = argv[2];
    const std::string name = argc > 1 ? argv[1] : "";
    scenarios.contains(name) ? scenarios.at(name)() : steps::scenarios().at(name)(variant);
}
