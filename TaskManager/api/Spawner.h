#pragma once

#include "cpu/Execution.h"
#include "graph/Task.h"
#include "schedule/Inbox.h"
#include "support/Throttle.h"

#include <ceria/detail/Job.h>

#include <atomic>
#include <cstdint>
#include <span>

namespace ceria::detail {

/// Takes a task from `create_task` to where it belongs: a recording, a worker's deque, or Core's inbox. Thread-safe.
class Spawner {
public:
    /// `preparations` is for the `Throttle`.
    Spawner(Runtime& runtime, Inbox& inbox, const std::atomic<int>& preparations)
        : runtime_(runtime), inbox_(inbox), throttle_(preparations) {}

    Task& create(Job& job, std::span<const Argument> arguments);
    void spawn(Task& task);
    /// Ends the epoch of the tasks spawned so far, and returns its number.
    std::uint64_t close_epoch();

    /// Tells it the `bulk` of all the tasks that Core has ended.
    void set_ended(std::uint64_t bulk) { ended_.store(bulk, std::memory_order_relaxed); }

private:
    void rouse_device_for(const Job& job);
    std::uint64_t submit_within_limit(Task& task, const Frame* frame);
    std::uint64_t submit_with_tags(Task& task, const Frame* frame);
    std::uint64_t submit(Task& task, const Frame* frame);
    std::uint64_t submit_to_core(Task& task, const Frame* frame);
    template <class Push>
    std::uint64_t push_when_room(Push push);

    Runtime& runtime_;
    Inbox& inbox_;
    Throttle throttle_; ///< For the program's own threads.
    alignas(cache_line) std::atomic<std::uint64_t> ended_{0};
};

} // namespace ceria::detail
