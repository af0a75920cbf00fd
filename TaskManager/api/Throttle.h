#pragma once

#include "support/SpinLock.h"

#include <atomic>
#include <cstdint>

namespace ceria::detail {

/// Keeps a program thread from running so far ahead of the workers that its tasks fill the memory.
///
/// The tasks in flight may be waiting for something that only this thread can do. So when none has ended for a while,
/// it is let through for another stretch.
class Throttle {
public:
    /// Call it with the number of each spawn.
    void pace(std::uint64_t spawned) {
        if (spawned % interval == 0) wait_if_ahead(spawned);
    }

    void set_ended(std::uint64_t tasks) { ended_.store(tasks, std::memory_order_relaxed); }

    /// Counts builds and the like, which end by themselves: while there is one, nothing is stuck.
    std::atomic<int> preparations{0};

private:
    static constexpr std::uint64_t interval = 256;

    void wait_if_ahead(std::uint64_t spawned);

    std::atomic<std::uint64_t> free_until_{0};
    std::atomic<Clock::rep> longest_gap_{0};
    std::atomic<Clock::rep> stuck_since_{0};
    std::atomic<std::uint64_t> stuck_at_{0};
    alignas(cache_line) std::atomic<std::uint64_t> ended_{0};
};

} // namespace ceria::detail
