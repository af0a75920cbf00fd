#pragma once

#include "graph/Task.h"
#include "support/SpinLock.h"

#include <atomic>
#include <cstddef>
#include <mutex>

namespace ceria::detail {

/// One worker's ready children. It takes the newest, whose data is in its cache. Other workers steal the oldest, which
/// is likely the most work. Thread-safe.
///
/// A waiting task may take only its own descendants. So the deque has a lock: it keeps a child, and with it the child's
/// ancestors, from ending while they are looked at. A running task's descendants are pushed after all other entries,
/// so there are none unless one end of the deque is one.
class alignas(cache_line) ChildDeque {
public:
    /// Returns whether it was empty.
    bool push(Task& child) {
        const std::lock_guard lock(lock_);
        child.lineage.older = newest_;
        child.lineage.newer = nullptr;
        (newest_ == nullptr ? oldest_ : newest_->lineage.newer) = &child;
        newest_ = &child;
        size_.store(size() + 1, std::memory_order_relaxed);
        return oldest_ == &child;
    }

    // These take any task if `ancestor` is null, and return null if there is none to take.

    Task* pop(const Task* ancestor) {
        if (size() == 0) return nullptr;
        const std::lock_guard lock(lock_);
        return take_if_wanted(newest_, ancestor);
    }
    Task* steal(const Task* ancestor) {
        if (size() == 0) return nullptr;
        const std::lock_guard lock(lock_);
        Task* const oldest = take_if_wanted(oldest_, ancestor);
        return oldest != nullptr ? oldest : take_if_wanted(oldest_descendant(ancestor), ancestor);
    }

    [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }

private:
    /// Null if the newest is no descendant. It looks only so far, since the owner may be waiting for the lock.
    Task* oldest_descendant(const Task* ancestor) const {
        Task* found = nullptr;
        Task* next = newest_;
        for (int looks = 0; looks < 16 && next != nullptr && next->descends_from(*ancestor); ++looks) {
            found = next;
            next = next->lineage.older;
        }
        return found;
    }

    Task* take_if_wanted(Task* child, const Task* ancestor) {
        if (child == nullptr || (ancestor != nullptr && !child->descends_from(*ancestor))) return nullptr;
        const Lineage& links = child->lineage;
        (links.older == nullptr ? oldest_ : links.older->lineage.newer) = links.newer;
        (links.newer == nullptr ? newest_ : links.newer->lineage.older) = links.older;
        size_.store(size() - 1, std::memory_order_relaxed);
        return child;
    }

    SpinLock lock_;
    std::atomic<std::size_t> size_{0};
    Task* oldest_ = nullptr;
    Task* newest_ = nullptr;
};

} // namespace ceria::detail
