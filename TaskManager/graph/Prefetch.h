#pragma once

// A task costs mostly the cache lines that move between the spawning thread's core and Core's. So a loop over many
// pulls in those of the tasks ahead, as far as the task in hand, its `model`, uses them.

#include "graph/Task.h"

#include <algorithm>
#include <cstddef>

namespace ceria::detail {

/// How many tasks ahead.
inline constexpr std::size_t prefetch_distance = 5;
/// A replay may have thousands.
inline constexpr std::size_t most_prefetched_arguments = 16;

/// What the spawning thread writes in the task itself.
inline void prefetch_filled_part(const Task& task, const Task& model) {
    prefetch_lines<1>(&task);
    if (!model.has_command) prefetch_lines<1>(&task.callable);
    model.accesses.size() <= 1 ? prefetch_lines<2>(&task.accesses) : prefetch_lines<4>(&task.accesses);
    if (model.has_waits || model.has_deadline || model.commutes) prefetch_lines<1>(&task.awaited);
    if (model.has_range) prefetch_lines<1>(&task.global);
}

/// What it writes elsewhere. Each part can be found only once the one that points to it has come, so each is asked for
/// a task later. `ahead(n)` gives the task so many after the model, or null.
template <std::size_t ParticularLines, class Ahead>
[[gnu::always_inline]] inline void prefetch_outer_parts(const Task& model, Ahead ahead) {
    if (!model.has_extras && model.accesses.size() <= inline_accesses) [[likely]]
        return;
    if (const Task* const task = ahead(prefetch_distance)) prefetch_lines<1>(&task->extras);
    if (const Task* const task = ahead(prefetch_distance - 1)) {
        const Access* const first = task->accesses.data();
        if (const std::size_t count = model.accesses.size(); count > inline_accesses)
            prefetch_for_write(first, first + std::min({count, most_prefetched_arguments, task->accesses.capacity()}));
        const Extras* const extras = task->extras.get();
        if (model.has_extras && extras != nullptr) {
            prefetch_for_write(extras, model.has_settings ? static_cast<const void*>(extras + 1)
                                       : model.reduces    ? static_cast<const void*>(&extras->folding + 1)
                                                          : &extras->folding.unstarted);
        }
    }
    if (const Task* const task = ahead(2); task != nullptr && model.has_extras && task->extras) {
        const std::vector<Particulars>& all = task->extras->particulars;
        const std::size_t count = model.particular_arguments;
        for (const Particulars& one : std::span(all.data(), std::min(count, all.capacity())))
            prefetch_lines<ParticularLines>(&one);
    }
}

/// What Core touches in the task itself.
inline void prefetch_inner_parts(const Task& task, const Task& model) {
    prefetch_filled_part(task, model);
    prefetch_lines<1>(&task.extras);
    prefetch_lines<sizeof(Node) / cache_line>(&task.node);
    if (model.may_relay) prefetch_lines<1>(&task.relay);
}

/// All that Core touches of the tasks that it admits or ends.
template <class Ahead>
[[gnu::always_inline]] inline void prefetch_for_core(const Task& model, Ahead ahead) {
    if (const Task* const task = ahead(prefetch_distance)) prefetch_inner_parts(*task, model);
    prefetch_outer_parts<2>(model, ahead);
}

} // namespace ceria::detail
