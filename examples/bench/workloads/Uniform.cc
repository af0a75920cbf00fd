// Small tasks on data that is already on the device, so that nothing but Ceria's own work for a task is timed.

#include "workloads/Uniform.h"

#include "Workloads.h"

#include <fmt/core.h>

namespace bench {

Row race_on_slices(const Settings& settings, CeriaOnDevice& ceria, std::string_view language,
                   const std::vector<Contender>& peers) {
    const std::size_t tasks = uniform_task_count(settings);
    Slices uniform(Slices::Shape::uniform, tasks);
    Slices two_kernels(Slices::Shape::two_kernels, tasks);
    Slices two_sizes(Slices::Shape::two_sizes, tasks);
    std::vector contenders{ceria.slices(uniform), ceria.slices(two_kernels, ", two kernels in turn"),
                           ceria.slices(two_sizes, ", two sizes in turn")};
    contenders.insert(contenders.end(), peers.begin(), peers.end());

    Row row{fmt::format("{} {} tasks on three resident slices of 1 KiB", tasks, language), ceria.device().name,
            "us a task", race(contenders, settings.repeats, microseconds)};
    for (const std::size_t mixed : {1, 2})
        row.want_at_most(contenders[mixed].name, 1, contenders[0].name, ceria.on_gpu());
    return row;
}

Rows uniform_tasks(const Settings& settings) {
    CeriaOnDevice ceria;
    return {race_on_slices(settings, ceria, "OpenCL")};
}

Rows ragged_tasks(const Settings& settings) {
    const std::size_t tasks = settings.size(4096, 64);
    CeriaOnDevice ceria;
    Slices ragged(Slices::Shape::ragged, tasks);
    Slices boxes(Slices::Shape::boxes, tasks);
    Slices uniform(Slices::Shape::uniform, tasks);
    const std::vector contenders{ceria.slices(ragged, ", ragged"), ceria.slices(boxes, ", 3-D"),
                                 ceria.slices(uniform, ", uniform")};
    const std::string title = fmt::format("{} OpenCL tasks of unequal sizes on resident slices", tasks);
    Row times{title, ceria.device().name, "us a task", race(contenders, settings.repeats, microseconds)};
    Row launches{title, ceria.device().name, "launches a task", {}};
    for (const Contender& contender : std::span(contenders).first(2)) {
        Series& series = launches.series.emplace_back(Series{contender.name, {}});
        for (unsigned repeat = 0; repeat < settings.repeats; ++repeat) {
            const std::uint64_t before = ceria.manager().stats().launches;
            sample(contender);
            series.samples.push_back(static_cast<double>(ceria.manager().stats().launches - before) / contender.items);
        }
        times.want_at_most(contender.name, 1.25, contenders.back().name, ceria.on_gpu());
        launches.want_under(contender.name, 0.05);
    }
    return {times, launches};
}

} // namespace bench
