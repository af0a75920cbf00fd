#pragma once

#include "graph/Task.h"
#include "support/RankedQueue.h"
#include "support/SpinLock.h"

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

namespace ceria::detail {

/// Ready child tasks, kept by parent so that a waiting task can find its own descendants. Thread-safe.
class ChildQueue {
public:
    void push(Task& child) {
        const std::lock_guard lock(lock_);
        families_[child.parent->node.serial].push(child);
        ++size_;
        ++pushes_;
    }

    /// A child of the oldest parent, which is likely the most work. Null if there is none.
    Task* pop_any() {
        if (size() == 0) return nullptr;
        const std::lock_guard lock(lock_);
        return families_.empty() ? nullptr : pop(families_.begin());
    }

    /// A descendant of a running task, or null.
    Task* pop_descendant(const Task& ancestor) {
        if (size() == 0) return nullptr;
        const std::lock_guard lock(lock_);
        for (auto family = families_.lower_bound(ancestor.node.serial); family != families_.end(); ++family) {
            if (family->second.front().descends_from(ancestor)) return pop(family);
        }
        return nullptr;
    }

    [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }
    /// Changes with each push, so a waiter knows when to look again.
    [[nodiscard]] std::uint64_t pushes() const { return pushes_.load(); }

private:
    using Families = std::map<std::uint64_t, RankedQueue<Task>>;

    Task* pop(Families::iterator family) {
        Task* const child = &family->second.pop();
        if (family->second.empty()) families_.erase(family);
        --size_;
        return child;
    }

    SpinLock lock_;
    Families families_; ///< By the parent's serial.
    std::atomic<std::size_t> size_{0};
    std::atomic<std::uint64_t> pushes_{0};
};

} // namespace ceria::detail
