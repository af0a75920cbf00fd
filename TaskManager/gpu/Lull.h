#pragma once

#include "gpu/TaskList.h"

#include <chrono>
#include <cstddef>
#include <utility>

namespace ceria::detail {

/// While a device that merges is busy, Core holds its next list back, so that a burst of tasks becomes one launch and
/// does not wait for a slot. Core has no clock, so the scheduler watches that list and notices when it stops growing.
class Lull {
public:
    /// Starts to watch what is held behind this list, which is about to be enqueued.
    void watch(const TaskList& list) {
        seen_ = list.held_tasks.load(std::memory_order_relaxed);
        next_look_ = Clock::now() + shortest;
    }

    /// True at most once for each list watched.
    bool has_come(const TaskList& list) {
        const Clock::time_point now = Clock::now();
        if (now < next_look_) return false;
        const std::size_t held = list.held_tasks.load(std::memory_order_relaxed);
        const bool has_stopped = std::exchange(seen_, held) == held && held != 0;
        next_look_ = has_stopped ? Clock::time_point::max() : now + shortest;
        return has_stopped;
    }

private:
    /// About the cost of a launch, which a slower spawner can afford for each task.
    static constexpr Clock::duration shortest = std::chrono::microseconds(5);

    std::size_t seen_ = 0;
    Clock::time_point next_look_;
};

} // namespace ceria::detail
