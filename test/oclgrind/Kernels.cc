// Runs the kernels that no example reaches on tiny input, and faulty ones that Oclgrind must report.
//
// Usage: oclgrind_kernels [FILE KERNEL:PARAMETERS...]. With no file it runs the library's own folds.

#include "Gate.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using namespace ceria;

constexpr std::size_t tasks = 4;
constexpr std::size_t items = 64;

/// Runs tasks that become ready together, and checks that they shared launches.
void run_fused(TaskManager& manager, const std::function<HTask(std::size_t)>& make) {
    const std::uint64_t before = manager.stats().launches;
    test::Gate gate;
    const HTask opener = manager.create_task([&] { gate.pass(); }).spawn();
    for (std::size_t i = 0; i < tasks; ++i) make(i).NDrange({items}, {items / 2}).wait_for(opener).spawn();
    static_cast<void>(manager.stats()); // Core reads all that has been spawned.
    gate.open();
    manager.wait_all();
    if (manager.stats().launches - before >= tasks) throw std::runtime_error("the tasks did not fuse");
}

template <class T, class Op>
void fold(TaskManager& manager, int command, const char* type, Op op, T identity, T expected) {
    manager.gpu_register_source(command, "kernel void put(T x, global T* y) { y[get_global_id(0)] = x; }", "put",
                                std::string("-DT=") + type);
    manager.warm_up();
    // One more than the fold's work-group, so that it has idle work items.
    std::vector<T> result(items + 1, 2);
    const std::uint64_t downloaded = manager.stats().bytes_downloaded;
    run_fused(manager,
              [&](std::size_t i) { return manager.create_task(command, i + 1, reduce(result, op, identity)); });
    if (std::ranges::count(result, expected) != items || result.back() != 2) throw std::runtime_error("a wrong result");
    if (manager.stats().bytes_downloaded - downloaded != result.size() * sizeof(T)) {
        throw std::runtime_error("the copies were folded on the host");
    }
}

/// `call` is a kernel's name, a colon, and a letter for each parameter: `p` for a range and `v` for a value.
void run(TaskManager& manager, int command, const char* file, const std::string& call) {
    const std::string parameters = call.substr(call.find(':') + 1);
    manager.gpu_register_task(command, file, call.substr(0, call.find(':')));
    manager.warm_up();
    std::array<std::array<std::uint32_t, items>, tasks> x{};
    auto y = x;
    run_fused(manager, [&](std::size_t i) {
        if (parameters == "v") return manager.create_task(command, 3);
        if (parameters == "pv") return manager.create_task(command, inout(y.at(i)), 3);
        if (parameters == "pp") return manager.create_task(command, in(x.at(i)), inout(y.at(i)));
        return manager.create_task(command, in(x.at(i)), inout(y.at(i)), 3);
    });
}

} // namespace

int main(int argc, char** argv) try {
    TaskManager manager;
    std::fprintf(stderr, "on %s\n", manager.devices().at(0).name.c_str());
    if (argc == 1) {
        fold<std::uint32_t>(manager, 0, "uint", std::plus{}, 0, 12);
        fold<float>(manager, 1, "float", std::ranges::min, 9, 1);
        fold<std::int8_t>(manager, 2, "char", std::ranges::max, 0, 4);
    }
    for (int i = 2; i < argc; ++i) run(manager, i, argv[1], argv[i]);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
