#pragma once

#include "support/SpinLock.h"

#include <boost/container/small_vector.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace ceria::detail {

struct Task;

/// Lets a CPU worker start a task's successors the moment that it has run, with no trip through Core.
///
/// A task has a block for each predecessor that it follows. Core counts them by itself, and adds them in one step when
/// it clears the task to run. A predecessor that ends before that takes the count below zero. Whoever brings it to zero
/// from then on has the task run.
class Relay {
public:
    void restart() {
        blocks_.store(0, std::memory_order_relaxed);
        followed_ = 0;
        has_passed_ = false;
        followers_.clear();
        if (followers_.capacity() > 16) followers_.shrink_to_fit();
    }

    /// Blocks `follower`, whose relay is `relay`, until this one passes on. Core has not cleared it yet.
    void add_follower(Task& follower, Relay& relay) {
        const std::lock_guard lock(lock_);
        if (has_passed_) return;
        ++relay.followed_;
        followers_.push_back(&follower);
    }

    /// For Core. Returns whether nothing blocks it.
    bool clear_to_run() {
        return followed_ == 0 || blocks_.fetch_add(followed_, std::memory_order_acq_rel) == -followed_;
    }
    /// For a predecessor. Returns whether that was the last block.
    bool unblock() {
        return blocks_.load(std::memory_order_acquire) == 1 || blocks_.fetch_sub(1, std::memory_order_acq_rel) == 1;
    }

    /// Closes the list of followers and returns it, for the caller to `unblock` each. Only its task's holder may call.
    const auto& pass_on() {
        const std::lock_guard lock(lock_);
        has_passed_ = true;
        return followers_;
    }

private:
    SpinLock lock_;
    bool has_passed_ = false;
    std::int32_t followed_ = 0;
    std::atomic<std::int32_t> blocks_{0};
    boost::container::small_vector<Task*, 1> followers_;
};

} // namespace ceria::detail
