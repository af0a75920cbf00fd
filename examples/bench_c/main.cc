// Usage: bench_c [TASKS]
// Compares the cost of a small task from C with that of the same task from C++. Each row is the median of its rounds.

#include "from_c.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr std::size_t rounds = 11;
constexpr std::size_t elements = std::size_t{slices} * slice_size;

void check(ceria_status status) {
    if (status != CERIA_OK) throw std::runtime_error(ceria_message());
}

/// Runs a round twice, and returns the microseconds for each task of the second. `read` gives the elements afterwards.
double time_round(std::size_t tasks, const auto& run, const auto& read) {
    run();
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    const std::size_t tasks_on_each = 2 * tasks / slices;
    if (std::ranges::count(read(), static_cast<float>(tasks_on_each)) != elements)
        throw std::runtime_error("the result is wrong");
    return time.count() / static_cast<double>(tasks);
}

double time_c(bool on_device, std::size_t tasks) {
    ceria_manager* manager = nullptr;
    check(ceria_manager_create(nullptr, &manager));
    const std::shared_ptr<ceria_manager> managers_owner(manager, ceria_manager_destroy);
    check(register_from_c(manager));
    ceria_buffer* y = nullptr;
    check(ceria_buffer_allocate(manager, CERIA_FLOAT, elements, &y));
    const std::shared_ptr<ceria_buffer> buffers_owner(y, ceria_buffer_release);
    const auto run = [&] { check(run_from_c(manager, y, on_device ? CERIA_GPU_ANY : CERIA_CPU_ANY, tasks)); };
    return time_round(tasks, run, [&] {
        std::vector<float> result(elements);
        check(ceria_buffer_read(y, 0, elements, result.data()));
        return result;
    });
}

double time_cpp(bool on_device, std::size_t tasks) {
    ceria::TaskManager manager;
    manager.gpu_register_source(Add, add_source, "add");
    manager.register_task(Add, [](float a, std::span<float> y) {
        for (float& element : y) element += a;
    });
    const ceria::Buffer<float> y = manager.allocate<float>(elements);
    const auto run = [&] {
        for (std::size_t i = 0; i < tasks; ++i) {
            manager.create_task(Add, 1.0F, ceria::inout(y.slice(i % slices * slice_size, slice_size)))
                .NDrange({std::size_t{slice_size}})
                .set_cpu(on_device ? ceria::GPU_ANY : ceria::CPU_ANY)
                .spawn();
        }
        manager.wait_all();
    };
    return time_round(tasks, run, [&] { return y.read(); });
}

double median(std::vector<double> times) {
    std::ranges::sort(times);
    return times[times.size() / 2];
}

} // namespace

int main(int argc, char** argv) try {
    const long tasks = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 200'000;
    if (argc > 2 || tasks <= 0 || tasks % slices != 0)
        throw std::runtime_error("it takes the number of tasks in a round, a multiple of " + std::to_string(slices));
    std::puts("| µs a task | C | C++ | Ratio |\n|---|---|---|---|");
    for (const bool on_device : {false, true}) {
        std::vector<double> from_c;
        std::vector<double> from_cpp;
        for (std::size_t round = 0; round < rounds; ++round) {
            from_c.push_back(time_c(on_device, tasks));
            from_cpp.push_back(time_cpp(on_device, tasks));
        }
        std::printf("| %s | %.3f | %.3f | %.2f |\n", on_device ? "A kernel" : "A CPU function", median(from_c),
                    median(from_cpp), median(from_c) / median(from_cpp));
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench_c: %s\n", error.what());
    return 1;
}
