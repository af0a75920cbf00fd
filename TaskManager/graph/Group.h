#pragma once

#include "graph/Failure.h"
#include "graph/FailureTrails.h"
#include "support/SpinLock.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace ceria::detail {

/// The state of a TaskGroup. It is pooled, so that a task can outlive its group without counting it. The counts run on
/// through reuse, and each part has its own cache line since different threads write them.
struct Group {
    /// Changes when the TaskGroup ends, which tells a task that its group is gone.
    std::atomic<std::uint32_t> generation{0};
    const Task* owner = nullptr; ///< The task whose function made the group.
    std::uint32_t owner_depth = 0;
    std::size_t max_in_flight = SIZE_MAX;
    int priority = 0; ///< The highest of its tasks', if that is above 0. Core raises it.
    std::atomic<bool> is_cancelled{false};
    std::atomic<bool> is_closed{false}; ///< By `then`. Only the posts of its tasks may still add to it.

    alignas(cache_line) std::atomic<std::uint64_t> spawned{0}; ///< Counted before Core can know the task.
    std::atomic<std::uint64_t> kept{0}; ///< Its unfinished tasks that the workers keep, unless their parent is in it.

    // Core's.
    alignas(cache_line) std::uint64_t admitted = 0;
    std::uint64_t ended = 0;
    Task* continuation = nullptr; ///< It waits for those two to be equal.
    FailureLog log;
    FailureLog::Failures reported;                  ///< By the latest wait.
    TrailSet trails;                                ///< Of the tasks that have ended since.
    std::vector<std::weak_ptr<Failure>> kept_marks; ///< Those whose `keeper` it is.

    /// The value of `ended` when it last equalled `admitted`.
    alignas(cache_line) std::atomic<std::uint64_t> drained_at{0};
    std::atomic<std::size_t> in_flight{0}; ///< Counted only if it `is_limited`.
    /// False while the four members about failures are empty, so that a wait need not take Core's lock to look.
    std::atomic<bool> has_failures{false};

    [[nodiscard]] bool is_limited() const { return max_in_flight != SIZE_MAX; }
    [[nodiscard]] bool is_drained() const {
        // In this order: a task that is handed over, or that a post spawns, is counted before the other count falls.
        if (kept.load(std::memory_order_acquire) != 0) return false;
        const std::uint64_t drained = drained_at.load(std::memory_order_acquire);
        return drained == spawned.load(std::memory_order_acquire);
    }
};

} // namespace ceria::detail
