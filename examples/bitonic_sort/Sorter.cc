#include "Sorter.h"

#include "Network.h"
#include "Twins.h"

#include <ceria/ceria.h>

namespace bitonic_sort {

Sorter::Sorter(ceria::TaskManager& manager, ceria::Where where) : manager_(manager), where_(where) {
    for (const Command command : {SortTiles, MergeAcross, MergeTiles}) {
        manager.gpu_register_task(command, "bitonic_sort.cl", kernel_names[command], kernel_options());
    }
    manager.register_task(SortTiles, sort_tiles);
    manager.register_task(MergeAcross, merge_across);
    manager.register_task(MergeTiles, merge_tiles);
}

void Sorter::sort(std::span<std::int32_t> values) const {
    // Each task changes what the one before it wrote. So they form a chain, and the values stay on its device.
    ceria::TaskGroup tasks(manager_);
    for (const Step& step : steps_for(values.size())) {
        ceria::HTask task = tasks.create_task(step.command);
        for (std::size_t i = 0; i < step.params.size(); ++i) task.set_param(i, step.params[i]);
        task.set_inData(0, values).flip().NDrange({step.items}, {group_items}).set_cpu(where_).spawn();
    }
    tasks.wait();
}

} // namespace bitonic_sort
