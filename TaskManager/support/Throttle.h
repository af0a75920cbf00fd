#pragma once

#include "support/SpinLock.h"

#include <atomic>
#include <cstdint>
#include <functional>

namespace ceria::detail {

/// Keeps a thread from running so far ahead of the workers that its tasks fill the cache, or the memory.
///
/// The tasks in flight may be waiting for something that only this thread can do. So when none has ended for a while
/// it is let through: at once as far as a second, much higher limit, and beyond that a stretch at a time.
class Throttle {
public:
    /// Returns how many of the tasks have ended.
    using Ended = std::function<std::uint64_t()>;

    /// Call `wait_if_ahead` once in this many spawns.
    static constexpr std::uint64_t interval = 256;

    /// `preparations` counts builds and the like, which end by themselves: while there is one, nothing is stuck.
    explicit Throttle(const std::atomic<int>& preparations) : preparations_(preparations) {}

    static bool is_ahead(std::uint64_t spawned, std::uint64_t ended);
    void wait_if_ahead(std::uint64_t spawned, const Ended& count_ended);

private:
    static constexpr std::uint64_t never = UINT64_MAX;

    bool wait_for_workers(const Ended& count_ended, std::uint64_t ended_at_least, Clock::duration patience,
                          bool waits_for_builds);

    const std::atomic<int>& preparations_;
    // Spawning threads share these without order. A lost update only changes how long one of them waits.
    std::atomic<std::uint64_t> stalled_at_{never}; ///< How many had ended when a thread was last let through.
    std::atomic<std::uint64_t> stretch_end_{0};
    std::atomic<int> patience_factor_{1};
};

} // namespace ceria::detail
