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

constexpr std::size_t rounds = 21;
constexpr std::size_t elements = std::size_t{slices} * slice_size;

void check(ceria_status status) {
    if (status != CERIA_OK) throw std::runtime_error(ceria_message());
}

class FromC {
public:
    FromC() {
        ceria_manager* manager = nullptr;
        check(ceria_manager_create(nullptr, &manager));
        manager_.reset(manager, ceria_manager_destroy);
        check(register_from_c(manager));
        ceria_buffer* y = nullptr;
        check(ceria_buffer_allocate(manager, CERIA_FLOAT, elements, &y));
        y_.reset(y, ceria_buffer_release);
    }

    void run(bool on_device, std::size_t tasks) {
        check(run_from_c(manager_.get(), y_.get(), on_device ? CERIA_GPU_ANY : CERIA_CPU_ANY, tasks));
    }
    [[nodiscard]] std::vector<float> read() const {
        std::vector<float> result(elements);
        check(ceria_buffer_read(y_.get(), 0, elements, result.data()));
        return result;
    }

private:
    std::shared_ptr<ceria_manager> manager_;
    std::shared_ptr<ceria_buffer> y_;
};

class FromCpp {
public:
    FromCpp() {
        manager_.gpu_register_source(Add, add_source, "add");
        manager_.register_task(Add, [](float a, std::span<float> y) {
            for (float& element : y) element += a;
        });
    }

    void run(bool on_device, std::size_t tasks) {
        for (std::size_t i = 0; i < tasks; ++i) {
            manager_.create_task(Add, 1.0F, ceria::inout(y_.slice(i % slices * slice_size, slice_size)))
                .NDrange({std::size_t{slice_size}})
                .set_cpu(on_device ? ceria::GPU_ANY : ceria::CPU_ANY)
                .spawn();
        }
        manager_.wait_all();
    }
    [[nodiscard]] ceria::View<const float> read() const { return y_.read(); }

private:
    ceria::TaskManager manager_;
    ceria::Buffer<float> y_ = manager_.allocate<float>(elements);
};

/// Returns the microseconds for each task, and checks the result.
double time_round(auto& side, bool on_device, std::size_t tasks) {
    const float before = side.read()[0];
    const auto start = std::chrono::steady_clock::now();
    side.run(on_device, tasks);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    const std::size_t tasks_on_each = tasks / slices;
    if (std::ranges::count(side.read(), before + static_cast<float>(tasks_on_each)) != elements)
        throw std::runtime_error("the result is wrong");
    return time.count() / static_cast<double>(tasks);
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
    FromC c;
    FromCpp cpp;
    for (const bool on_device : {false, true}) {
        std::vector<double> from_c;
        std::vector<double> from_cpp;
        for (std::size_t round = 0; round < rounds; ++round) {
            from_c.push_back(time_round(c, on_device, tasks));
            from_cpp.push_back(time_round(cpp, on_device, tasks));
        }
        std::printf("| %s | %.3f | %.3f | %.2f |\n", on_device ? "A kernel" : "A CPU function", median(from_c),
                    median(from_cpp), median(from_c) / median(from_cpp));
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench_c: %s\n", error.what());
    return 1;
}
