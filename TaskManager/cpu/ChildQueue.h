#pragma once

#include "graph/Task.h"
#include "support/RankedQueue.h"
#include "support/SpinLock.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

namespace ceria::detail {

/// The ready children that Core has, stored by parent so that a waiting task can find its own descendants. Thread-safe.
class ChildQueue {
public:
    /// A priority above 0, of 0, and below it. The children that the workers keep come before the last.
    enum Rank : std::uint8_t { urgent, plain, idle };

    void push(Task& child) {
        Tier& tier = tiers_[child.priority() > 0 ? urgent : child.priority() == 0 ? plain : idle];
        const std::lock_guard lock(lock_);
        tier.families[child.parent->node.serial].push(child);
        ++tier.size;
    }

    /// Takes a descendant of a running task, or returns null. With no `ancestor` it takes a child of the oldest parent,
    /// which is likely the most work.
    Task* pop(Rank rank, const Task* ancestor = nullptr) { return has(rank) ? search(rank, ancestor) : nullptr; }

    [[nodiscard]] bool has(Rank rank) const { return size_of(rank) != 0; }
    [[nodiscard]] std::size_t size() const { return size_of(urgent) + size_of(plain) + size_of(idle); }

private:
    struct alignas(cache_line) Tier {
        std::atomic<std::size_t> size{0};
        std::map<std::uint64_t, RankedQueue<Task>> families; ///< By the parent's serial.
    };

    [[gnu::noinline]] Task* search(Rank rank, const Task* ancestor) {
        std::uint64_t oldest_parent = 0;
        if (ancestor != nullptr) {
            oldest_parent = ancestor->parent == nullptr ? ancestor->node.serial : ancestor->lineage.serial.load();
            // Core admits a task before any of its descendants.
            if (oldest_parent == 0) return nullptr;
        }
        Tier& tier = tiers_[rank];
        const std::lock_guard lock(lock_);
        for (auto family = tier.families.lower_bound(oldest_parent); family != tier.families.end(); ++family) {
            if (ancestor != nullptr && !family->second.front().descends_from(*ancestor)) continue;
            Task& child = family->second.pop();
            if (family->second.empty()) tier.families.erase(family);
            --tier.size;
            return &child;
        }
        return nullptr;
    }

    [[nodiscard]] std::size_t size_of(Rank rank) const { return tiers_[rank].size.load(std::memory_order_relaxed); }

    SpinLock lock_;
    std::array<Tier, 3> tiers_;
};

} // namespace ceria::detail
