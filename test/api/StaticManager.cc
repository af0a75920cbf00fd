// A program of its own, since it tests what happens after `main`: a static manager's kernels must all run, though the
// driver was loaded after the manager was made and is torn down before it.

#include "program/TempFolder.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

constexpr int rounds = 100;

struct Counters {
    Counters() = default;
    Counters(const Counters&) = delete;
    Counters& operator=(const Counters&) = delete;
    ~Counters() {
        if (std::all_of(values.begin(), values.end(), [](int value) { return value == 1 + rounds; })) return;
        std::fputs("the kernels did not all run\n", stderr);
        std::_Exit(EXIT_FAILURE);
    }

    std::vector<int> values = std::vector<int>(1 << 16);
};

const ceria::test::TempFolder cache;
Counters counters;
ceria::TaskManager manager({.cache_dir = ""});

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    setenv("POCL_CACHE_DIR", cache.path().c_str(), 1);
    setenv("CUDA_CACHE_PATH", cache.path().c_str(), 1);
    manager.gpu_register_source(0, "kernel void count(global int* x) { ++x[get_global_id(0)]; }", "count");
    const auto count = [](std::size_t group) {
        return manager.create_task(0, ceria::inout(counters.values)).NDrange({counters.values.size()}, {group}).spawn();
    };
    count(64).wait();
    // PoCL compiles again for a new local size, so these need its compiler after `main` has returned.
    const auto pause = [](std::span<int>) { std::this_thread::sleep_for(std::chrono::milliseconds(1500)); };
    manager.create_task(pause, ceria::inout(counters.values)).spawn();
    for (int round = 0; round < rounds; ++round) count(32);
}
