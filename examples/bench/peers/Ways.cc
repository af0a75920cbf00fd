#include "peers/Ways.h"

#include "Process.h"
#include "peers/CeriaOnDevice.h"

#include <fmt/core.h>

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
    return row;
}

} // namespace bench
