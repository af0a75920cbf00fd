#pragma once

#include "gpu/TaskList.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace ceria::detail {

/// While a device that merges is busy, Core holds its next list back, so that a burst of tasks becomes one launch. Core
/// cannot wait for a time, so the scheduler watches that list, and releases it when it stops growing or is due.
class Lull {
public:
    /// Starts to watch what is held behind this list, which is about to be enqueued.
    void watch(const TaskList& list) {
        const auto expected =
            std::chrono::duration_cast<Clock::duration>(std::chrono::duration<float>(list.expected_seconds));
        seen_ = list.held_tasks.load(std::memory_order_relaxed);
        patience_ = std::max(shortest, expected / 16);
        // The last quarter is for planning the next list.
        due_after_ = expected / 4 * 3;
        next_look_ = Clock::now() + patience_;
    }

    /// Returns whether it has raised the list's `released_tasks`. The list has been running since `start`.
    bool releases(TaskList& list, Clock::time_point start) {
        const Clock::time_point now = Clock::now();
        if (now < next_look_) return false;
        next_look_ = now + patience_;
        const std::size_t held = list.held_tasks.load(std::memory_order_relaxed);
        const bool has_stopped = std::exchange(seen_, held) == held;
        const bool is_due = held >= short_list_tasks && now - start >= due_after_;
        if (held <= list.released_tasks.load(std::memory_order_relaxed) || !(has_stopped || is_due)) return false;
        list.released_tasks.store(is_due ? SIZE_MAX : held, std::memory_order_relaxed);
        return true;
    }

private:
    /// About the cost of a launch, which a slower spawner can afford for each task.
    static constexpr Clock::duration shortest = std::chrono::microseconds(5);

    std::size_t seen_ = 0;
    Clock::duration patience_{};
    Clock::duration due_after_{};
    Clock::time_point next_look_;
};

} // namespace ceria::detail
