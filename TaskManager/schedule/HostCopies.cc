#include "schedule/HostCopies.h"

#include "check/Inspection.h"
#include "graph/Blocks.h"
#include "schedule/Anchors.h"
#include "support/MemoryReserve.h"

#include <ceria/Error.h>

#include <algorithm>

namespace ceria::detail {

bool HostCopies::make(Task& task, std::size_t copies, bool is_for_device) {
    try {
        const OnShortage shortage(OnShortage::fail);
        release(task);
        if (Inspection* inspection = task.inspection()) inspection->make_shadows(is_for_device);
        const std::size_t at_once =
            task.extras->folding.folds_as_it_runs ? std::min(copies, copies_while_folding_) : copies;
        for (const Access& access : task.accesses) {
            if (access.mode != Mode::reduce) continue;
            task.extras->folding.is_pending = true;
            task.extras->folding.host_bytes += at_once * access.bytes;
            unfolded_bytes_ += at_once * access.bytes;
            access.particulars->copies = std::make_unique<PrivateCopies>(*access.particulars->reducer, *access.type,
                                                                         access.bytes, copies, at_once);
        }
        return true;
    } catch (const std::bad_alloc&) {
        task.error =
            std::make_exception_ptr(error_in<OutOfMemory>(task, "the host has no room for its private copies"));
        return false;
    }
}

bool HostCopies::must_fold_as_it_runs(const Task& task) {
    constexpr std::uint64_t most_kept_bytes = 16 * MiB;
    if (!task.has_blocks() || task.inspection() != nullptr) return false;
    std::uint64_t bytes = 0;
    for (const Access& access : task.accesses) bytes += access.mode == Mode::reduce ? access.bytes : 0;
    return bytes > most_kept_bytes / Blocks(task.global, task.local).count();
}

void give_outputs_to_host(Task& task, Directory& directory) {
    for (const Access& access : task.accesses) {
        if (!access.writes || (access.mode == Mode::reduce && !task.extras->folding.folds_as_it_runs)) continue;
        for_each_segment(access, [&](Segment& segment) {
            // What it overwrites is gone now, so it could no longer leave that as it was.
            if (segment.residence.is_stale) task.set(Task::committed);
            directory.forget(segment.residence);
        });
    }
    note_strays(task);
}

} // namespace ceria::detail
