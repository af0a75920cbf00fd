// A kernel that really never ends, on a CPU device only. Its own process, since the driver's thread is lost for good.
// The test's time limit shows that the process still exits.

#include <ceria/ceria.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <memory>
#include <thread>
#include <vector>

using namespace ceria;
using namespace std::chrono_literals;

namespace {

enum Command { Spin, Increment, Unbuilt };

constexpr int skipped = 77;

constexpr const char* source = R"(
kernel void spin(volatile global uint* x) { while (x[1] == 0) ++x[0]; }
kernel void increment(global uint* x) { ++x[get_global_id(0)]; })";

bool holds(bool condition, const char* claim) {
    if (!condition) std::fprintf(stderr, "not so: %s\n", claim);
    return condition;
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    TaskManager manager({.devices = "cpu", .cache_dir = {}});
    try {
        static_cast<void>(manager.devices());
    } catch (const UsageError&) {
        return skipped;
    }
    manager.gpu_register_source(Spin, source, "spin");
    manager.gpu_register_source(Increment, source, "increment");
    manager.register_task(Increment, [](std::span<unsigned> x) { ++x[0]; });

    manager.gpu_register_source(Unbuilt, "typedef struct { int a, b; } Pair; kernel void f(global Pair* x) {}", "f");
    auto pinned = std::make_unique<std::pmr::vector<unsigned>>(1U << 20U, manager.pinned_memory());
    std::vector<unsigned> spun(2);
    const Buffer<unsigned> count = manager.allocate<unsigned>(1);
    manager.create_task(Increment, inout(count)).no_NDrange().set_cpu(gpu(0)).spawn().wait();
    const HTask endless = manager.create_task(Spin, inout(spun)).no_NDrange().set_cpu(gpu(0)).set_timeout(1s).spawn();
    for (int i = 0; i < 100; ++i) manager.create_task(Increment, inout(count)).no_NDrange().spawn();

    // The driver would have both of these wait for the kernel.
    std::this_thread::sleep_for(700ms);
    std::array<int, 2> pair{};
    manager.create_task(Unbuilt, inout(pair)).no_NDrange().spawn();
    pinned = nullptr;

    std::string message;
    try {
        manager.wait_all();
    } catch (const Timeout& error) {
        message = error.what();
    }
    std::this_thread::sleep_for(50ms);
    const bool is_right = holds(message.find("kernel spin") != std::string::npos, "the Timeout names the kernel") &&
                          holds(spun[0] == 0, "nothing of the kernel reaches the host") &&
                          holds(count.read()[0] == 101, "the other work goes on");
    return is_right ? 0 : 1;
}
