#pragma once

#include "support/SpinLock.h"

#include <atomic>
#include <cstdint>

namespace ceria::detail {

/// Keeps a program thread from running so far ahead of the workers that its tasks fill the cache, or the memory.
///
/// The tasks in flight may be waiting for something that only this thread can do. So when none has ended for a while
/// it is let through: at once as far as a second, much higher limit, and beyond that a stretch at a time.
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
    static constexpr std::uint64_t never = UINT64_MAX;

    void wait_if_ahead(std::uint64_t spawned);
    bool wait_for_workers(std::uint64_t ended_at_least, Clock::duration patience, bool waits_for_builds);

    // Spawning threads share these without order. A lost update only changes how long one of them waits.
    std::atomic<std::uint64_t> stalled_at_{never}; ///< `ended_` when a thread was last let through.
    std::atomic<std::uint64_t> stretch_end_{0};
    std::atomic<int> patience_factor_{1};
    alignas(cache_line) std::atomic<std::uint64_t> ended_{0};
};

} // namespace ceria::detail
