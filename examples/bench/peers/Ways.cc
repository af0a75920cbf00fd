#include "peers/Ways.h"

#include "Process.h"
#include "peers/CeriaOnDevice.h"
#include "peers/OpenCl.h"

#include <fmt/core.h>

#include <chrono>
#include <utility>

namespace bench {
namespace {

struct TasksRun {
    double on_cpu = 0;
    double on_device = 0;
};

TasksRun tasks_run(const ceria::TaskManager& manager) {
    TasksRun tasks;
    for (const ceria::WorkerStats& worker : manager.stats().workers) {
        if (worker.where.kind == ceria::Where::Kind::cpu) tasks.on_cpu += static_cast<double>(worker.tasks);
        if (worker.where.kind == ceria::Where::Kind::gpu) tasks.on_device += static_cast<double>(worker.tasks);
    }
    return tasks;
}

const char* better_alone(const Row& row) {
    const Series* const cores = row.find(on_all_cores);
    return cores != nullptr && cores->median() < row.find(on_device)->median() ? on_all_cores : on_device;
}

/// Runs a kernel for long enough to raise a GPU's clocks. Any other device runs it once, briefly.
std::function<void()> busy_spell(const ceria::DeviceInfo& device, bool is_gpu) {
    constexpr std::size_t items = 1 << 16;
    const OpenCl opencl(device);
    const cl::Buffer data = opencl.buffer(items * sizeof(cl_uint));
    cl::Kernel kernel = opencl.kernel("scramble");
    set_arguments(kernel, data, cl_uint{is_gpu ? 20'000U : 1U});
    return [queue = opencl.queue(), data, kernel, is_gpu] {
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(is_gpu ? 40 : 0);
        do {
            launch(queue, kernel, items, local_items);
            finish(queue);
        } while (std::chrono::steady_clock::now() < end);
    };
}

} // namespace

Ways::Ways(Set set) {
    ceria::Config config;
    config.cache_dir.clear();
    device_ = first_device(ways_.emplace_back(on_any, ceria::ANY, config).manager);
    ways_.emplace_back(on_device, ceria::GPU_ANY, config);
    if (set == Set::with_a_device) return;
    ways_.emplace_back(on_all_cores, ceria::CPU_ANY, config);
    if (set == Set::without_one_core) return;
    config.cpu_workers = 1;
    ways_.emplace_back(on_one_core, ceria::CPU_ANY, config);
}

Row Ways::race(const Settings& settings, std::string title, std::vector<Contender> contenders) {
    const std::function<void()> raise_clocks = busy_spell(device_, on_gpu());
    for (Contender& contender : contenders) {
        contender.before = [&, before = contender.before] {
            before();
            raise_clocks();
        };
    }
    const Way& any = ways_.front();
    std::vector<TasksRun> after_each_run;
    contenders.front().after = [&, after = contenders.front().after] {
        after();
        after_each_run.push_back(tasks_run(any.manager));
    };
    Row row{std::move(title), fmt::format("{} and {}", device_.name, cpu_name(any.config.cpu_workers)), "ms",
            bench::race(contenders, settings.repeats, milliseconds)};

    const double cpu = after_each_run.back().on_cpu - after_each_run.front().on_cpu;
    const double device = after_each_run.back().on_device - after_each_run.front().on_device;
    row.notes.push_back(
        fmt::format("under ANY, after the warm-up, CPU workers ran {:.1f}% of the tasks and devices {:.1f}%",
                    100 * cpu / (cpu + device), 100 * device / (cpu + device)));
    row.want_at_most(on_any, 1.1, better_alone(row), on_gpu());
    return row;
}

} // namespace bench
