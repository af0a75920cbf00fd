#pragma once

// A Buffer that has adopted device memory keeps its value there: in its anchor, once its tasks have ended.

#include "graph/Space.h"
#include "graph/Task.h"
#include "memory/Directory.h"

namespace ceria::detail {

inline bool is_anchored(const Access& access) {
    return access.space != nullptr && access.space->anchor != nullptr;
}

/// For a task that has been given its memory, and that nothing follows yet. If it writes an anchored Buffer anywhere
/// else, it must deliver those bytes before it ends. `BufferTable` has given such a task its `Extras`.
inline void note_strays(Task& task) {
    if (!task.has_extras) return;
    for (const Access& access : task.accesses) {
        if (!access.writes || !is_anchored(access)) continue;
        bool& is_due = task.extras->delivery.is_due;
        const auto is_in_anchor = [&](const Segment& one) { return Directory::holds(*access.space->anchor, one); };
        is_due = is_due || (access.mode == Mode::reduce && task.must_fold()) || !all_segments_of(access, is_in_anchor);
    }
}

} // namespace ceria::detail
