#pragma once

// A task as a child, and as a parent. Most children are kept by the CPU workers, and Core never hears of them.

#include "support/SpinLock.h"

#include <atomic>
#include <compare>
#include <cstdint>

namespace ceria::detail {

class HostReplay;
struct Task;

/// A place in spawn order. One of the program's tasks has its serial, and a child the last serial given out by then.
struct SpawnOrder {
    std::uint64_t serial = 0;
    std::uint64_t step = 0; ///< Above that of its parent, and of the siblings before it.

    auto operator<=>(const SpawnOrder&) const = default; // NOLINT(modernize-use-nullptr): it sees a 0 in this
};

/// What a child has. It means nothing in a task with no parent.
struct Lineage {
    /// Who will end it. It leaves `workers` once, so a worker that would end it and a thread that would hand it over
    /// cannot both succeed.
    enum class Keeper : std::uint8_t {
        core,
        workers,
        ending, ///< A worker is ending it, or has.
    };

    /// What says when a kept child may run.
    enum class OrderedBy : std::uint8_t {
        nothing, ///< It names no range.
        list,    ///< Its parent's `Family::listed`.
        replay,  ///< Its parent's `Family::replay`.
    };

    /// Every so many generations there is a landmark, so that a far ancestor is found in long strides.
    static constexpr std::uint32_t landmark_interval = 256;

    std::atomic<Keeper> keeper{Keeper::core};
    OrderedBy ordered_by = OrderedBy::nothing;
    std::uint8_t blocks = 0;              ///< The listed siblings that it still has to follow. Under the family's lock.
    std::uint32_t depth = 0;              ///< How many ancestors it has.
    std::uint32_t place = 0;              ///< Among the members, if its parent is a bundle.
    Task* landmark = nullptr;             ///< The nearest ancestor whose depth is a multiple of the interval.
    Clock::time_point deadline;           ///< The earliest of its ancestors'.
    std::atomic<std::uint64_t> serial{0}; ///< Its node's, for other threads than Core's holder.
    SpawnOrder order;
    Task* next_listed = nullptr;
    // Its neighbours in a `ChildDeque`.
    Task* older = nullptr;
    Task* newer = nullptr;

    /// Returns false if it was not the workers'.
    bool pass_to(Keeper next) {
        Keeper expected = Keeper::workers;
        return keeper.compare_exchange_strong(expected, next);
    }
};

/// What a parent has. The counts are back at their first values when its children have ended.
class Family {
public:
    /// Its function has one hold, and each kept child one. The task goes on to its end when the last is dropped.
    void add_hold() { holds_.fetch_add(1, std::memory_order_relaxed); }
    /// Returns whether that was the last.
    bool drop_hold() {
        if (holds_.fetch_sub(1) != 1) return false;
        holds_.store(1, std::memory_order_relaxed);
        return true;
    }
    /// For its function, which has returned.
    bool drop_own_hold() { return holds_.load(std::memory_order_acquire) == 1 || drop_hold(); }
    /// How many of its children are unfinished, give or take one.
    [[nodiscard]] std::int64_t unfinished() const {
        return std::int64_t{holds_.load(std::memory_order_relaxed)} - 1 + in_core.load(std::memory_order_relaxed);
    }

    void restart() {
        is_ordered_by_core.store(false, std::memory_order_relaxed);
        verdict.store(0, std::memory_order_relaxed);
    }

    std::atomic<std::int32_t> in_core{0}; ///< Its unfinished children that Core has.
    /// The latest count of cancels at which neither it nor an ancestor was cancelled, or `UINT64_MAX` once one is.
    std::atomic<std::uint64_t> verdict{0};

    SpinLock lock;
    /// Core has the order of its children's ranges from now on, since only Core knows of marks and devices.
    std::atomic<bool> is_ordered_by_core{false};
    Task* listed = nullptr; ///< Until then, the first of its unfinished children that name ranges, in spawn order.
    HostReplay* replay = nullptr; ///< Of a bundle, while it has kept members.

private:
    std::atomic<std::uint32_t> holds_{1};
};

} // namespace ceria::detail
