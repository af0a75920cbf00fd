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
/// Core holds one block on each task until it has cleared the task to run, and adds one for each predecessor that the
/// task follows. Whoever lifts the last block has the task run.
class Relay {
public:
    void restart() {
        blocks_.store(1, std::memory_order_relaxed);
        has_passed_ = false;
        followers_.clear();
        if (followers_.capacity() > 16) followers_.shrink_to_fit();
    }

    /// Blocks `follower`, whose relay is `relay`, until this one passes on. Core still holds its own block on it.
    void add_follower(Task& follower, Relay& relay) {
        const std::lock_guard lock(lock_);
        if (has_passed_) return;
        relay.blocks_.fetch_add(1, std::memory_order_relaxed);
        followers_.push_back(&follower);
    }

    /// Returns whether that was the last block.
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
    std::atomic<std::uint32_t> blocks_{1};
    boost::container::small_vector<Task*, 2> followers_;
};

} // namespace ceria::detail
