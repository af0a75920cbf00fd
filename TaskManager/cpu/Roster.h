#pragma once

#include "support/SpinLock.h"

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

namespace ceria::detail {

/// Knows how many CPU workers are looking for work, and puts the idle ones to sleep.
///
/// Whoever makes work passes a `full_fence` and calls `summon`. A worker that stops looking checks for work after it
/// is counted out. So one of the two always sees the other.
class Roster {
public:
    /// All start as searching.
    explicit Roster(std::size_t workers) : beds_(workers), searching_(workers) {}

    [[nodiscard]] std::size_t searching() const { return searching_.load(); }
    [[nodiscard]] std::size_t idle() const { return searching() + sleeping_.load(); }
    [[nodiscard]] bool has_sleeper() const { return sleeping_.load() != 0; }
    [[nodiscard]] bool all_sleep() const { return sleeping_.load(std::memory_order_relaxed) == beds_.size(); }
    void start_searching() { ++searching_; }
    void stop_searching() { --searching_; }

    /// Wakes sleepers, `most` at the most, until `wanted` workers are searching. Returns whether any is.
    bool summon(std::size_t wanted, std::size_t most = 2) {
        for (; most > 0 && searching() < wanted && sleeping_.load() != 0; --most) wake_any();
        return searching() != 0;
    }
    void wake(std::size_t worker);

    /// Sleeps until woken, unless `has_work` once the worker no longer counts as searching. It does again on return.
    template <class HasWork>
    void sleep(std::size_t worker, HasWork has_work) {
        lie_down(worker);
        if (has_work()) wake(worker);
        std::unique_lock lock(mutex_);
        beds_[worker].woken.wait(lock, [&] { return !beds_[worker].is_taken; });
    }

private:
    struct Bed {
        std::condition_variable woken;
        bool is_taken = false;
    };

    void wake_any();
    void lie_down(std::size_t worker);
    void get_up(std::size_t worker, std::unique_lock<std::mutex>& lock);

    std::vector<Bed> beds_;
    alignas(cache_line) std::atomic<std::size_t> searching_;
    alignas(cache_line) std::atomic<std::size_t> sleeping_{0};
    std::mutex mutex_;
    std::vector<std::size_t> sleepers_; ///< The last has the warmest cache, and is woken first.
};

} // namespace ceria::detail
