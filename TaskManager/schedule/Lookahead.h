#pragma once

#include "graph/Task.h"

#include <cstddef>
#include <span>
#include <vector>

namespace ceria::detail {

/// The unfinished tasks that may use a device, in spawn order.
class Lookahead {
public:
    void admit(Task& task) {
        // Ended tasks are swept out in bulk, which costs their ends nothing.
        if (entries_.size() > 4 * unfinished_ + 65536) forget_ended();
        entries_.push_back({&task, task.node.serial});
        ++unfinished_;
    }
    void end_one() {
        if (--unfinished_ != 0) return;
        entries_.clear();
        ended_ = 0;
    }

    void forget_ended() {
        std::erase_if(entries_, has_ended);
        ended_ = 0;
    }

    [[nodiscard]] bool is_empty() const { return unfinished_ == 0; }

    /// Visits those that have their segments and no worker yet, until `visit` returns false.
    template <class Visit>
    void for_each_waiting(Visit visit) {
        while (ended_ < entries_.size() && has_ended(entries_[ended_])) ++ended_;
        for (const auto& [task, serial] : std::span(entries_).subspan(ended_)) {
            const Node& node = task->node;
            if (node.serial == serial && (node.stage == Node::Stage::waiting || node.stage == Node::Stage::queued) &&
                !node.is_put_off && !visit(*task))
                return;
        }
    }

private:
    static bool has_ended(const Segment::Reader& entry) { return entry.task->node.serial != entry.serial; }

    std::vector<Segment::Reader> entries_;
    std::size_t ended_ = 0; ///< So many at the front are known to have ended.
    std::size_t unfinished_ = 0;
};

} // namespace ceria::detail
