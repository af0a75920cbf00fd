// The example's conjugate gradients in many unequal blocks of rows, against the same in one block.

#include "Workloads.h"
#include "peers/CeriaOnDevice.h"
#include "problems/Gradients.h"

#include <fmt/core.h>

namespace bench {

Rows solver_in_blocks(const Settings& settings) {
    using conjugate_gradient::Pace;
    const Gradients job(settings.size(600, 40), settings.size(100, 6));
    const std::size_t blocks = settings.size(64, 5);
    ceria::TaskManager manager;
    const ceria::DeviceInfo device = first_device(manager);
    conjugate_gradient::register_commands(manager);

    GradientsOnCeria spawned(manager, job, blocks, Pace::spawned);
    GradientsOnCeria one_spawned(manager, job, 1, Pace::spawned);
    GradientsOnCeria replayed(manager, job, blocks, Pace::replayed);
    GradientsOnCeria one_replayed(manager, job, 1, Pace::replayed);
    GradientsOnCeria looped(manager, job, blocks, Pace::looped);
    const std::vector contenders{spawned.contender("Ceria, in blocks"), one_spawned.contender("Ceria, one block"),
                                 replayed.contender("Ceria, in blocks, recorded"),
                                 one_replayed.contender("Ceria, one block, recorded"),
                                 looped.contender("Ceria, in blocks, spawn_while")};
    Row row{fmt::format("Conjugate gradients on {} unknowns, in {} unequal blocks", job.b.size(), blocks), device.name,
            "us an iteration", race(contenders, settings.repeats, microseconds)};
    const bool on_gpu = device.kind == ceria::DeviceInfo::Kind::gpu;
    row.want_at_most(contenders[0].name, 3, contenders[1].name, on_gpu);
    row.want_at_most(contenders[2].name, 1.25, contenders[3].name, on_gpu);
    return {row};
}

} // namespace bench
