#pragma once

#include "gpu/Device.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Events on the program's queues that all later commands of a device must follow. A queue is made to wait for them
/// only when it is next used, since most have nothing to do. Thread-safe.
template <class Event>
class Fences {
public:
    /// It also forgets the oldest for as long as they `has_passed`.
    template <class HasPassed>
    void add(Event event, HasPassed has_passed) {
        const std::lock_guard lock(mutex_);
        while (!events_.empty() && has_passed(events_.front())) events_.pop_front();
        events_.push_back(std::move(event));
        ++count_;
    }

    /// Calls `wait_for` with each event that the queue has not been made to wait for yet.
    template <class WaitFor>
    void catch_up(Queue queue, WaitFor wait_for) {
        std::atomic<std::uint64_t>& seen = seen_[index_of(queue)];
        if (seen == count_) [[likely]]
            return;
        const std::lock_guard lock(mutex_);
        const std::uint64_t unseen = std::min<std::uint64_t>(count_ - seen, events_.size());
        std::for_each(events_.end() - static_cast<std::ptrdiff_t>(unseen), events_.end(), wait_for);
        seen = count_.load();
    }

    /// Those that may not have passed.
    [[nodiscard]] std::vector<Event> open() {
        if (count_ == 0) return {};
        const std::lock_guard lock(mutex_);
        return {events_.begin(), events_.end()};
    }

private:
    std::mutex mutex_;
    std::deque<Event> events_; ///< The latest of the `count_` so far.
    std::atomic<std::uint64_t> count_{0};
    std::array<std::atomic<std::uint64_t>, queue_count> seen_{};
};

} // namespace ceria::detail
