#pragma once

#include "graph/Task.h"
#include "support/RankedQueue.h"
#include "support/SpinLock.h"

#include <atomic>
#include <climits>
#include <cstdint>
#include <map>
#include <mutex>

namespace ceria::detail {

/// The ready children that Core has, stored by parent so that a waiting task can find its own descendants. Thread-safe.
class ChildQueue {
public:
    void push(Task& child) {
        const std::lock_guard lock(lock_);
        families_[child.parent->node.serial].push(child);
        ++size_;
        if (child.priority() > 0) ++urgent_;
    }

    // These return null if there is none of that priority or more.

    /// A child of the oldest parent, which is likely the most work.
    Task* pop_any(int least_priority = INT_MIN) {
        return pop_first(0, least_priority, [](const Task& /*child*/) { return true; });
    }
    /// A descendant of a running task.
    Task* pop_descendant(const Task& ancestor, int least_priority = INT_MIN) {
        const std::uint64_t oldest = ancestor.parent == nullptr ? ancestor.node.serial : ancestor.lineage.order.serial;
        return pop_first(oldest, least_priority, [&](const Task& child) { return child.descends_from(ancestor); });
    }

    /// Whether one has a priority above 0, and so goes before the children that the workers keep.
    [[nodiscard]] bool has_urgent() const { return urgent_.load(std::memory_order_relaxed) != 0; }
    [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }

private:
    using Families = std::map<std::uint64_t, RankedQueue<Task>>;

    template <class IsWanted>
    Task* pop_first(std::uint64_t oldest_parent, int least_priority, IsWanted is_wanted) {
        if (size() == 0 || (least_priority > 0 && !has_urgent())) return nullptr;
        const std::lock_guard lock(lock_);
        for (auto family = families_.lower_bound(oldest_parent); family != families_.end(); ++family) {
            Task& child = family->second.front();
            if (child.priority() < least_priority || !is_wanted(child)) continue;
            family->second.pop();
            if (family->second.empty()) families_.erase(family);
            --size_;
            if (child.priority() > 0) --urgent_;
            return &child;
        }
        return nullptr;
    }

    SpinLock lock_;
    Families families_; ///< By the parent's serial.
    std::atomic<std::size_t> size_{0};
    alignas(cache_line) std::atomic<std::size_t> urgent_{0};
};

} // namespace ceria::detail
