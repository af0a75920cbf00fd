#pragma once

#include "graph/Task.h"
#include "support/Thread.h"

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <stop_token>

namespace ceria::detail {

/// The stop tokens of running CPU functions. Thread-safe. A task that never asks for one costs nothing here.
class Stopper {
public:
    Stopper() = default;
    Stopper(const Stopper&) = delete;
    Stopper& operator=(const Stopper&) = delete;
    ~Stopper() { stop(); }

    /// Throws `OutOfMemory` if the task has a deadline and there can be no thread to watch it.
    std::stop_token token_for(Task& task);
    /// Call it before the end of a task that `has(Task::saw_stop)` is published.
    void forget(const Task& task);

    /// Call it after a task or a group has been cancelled. The callbacks of the functions that must stop run on this
    /// thread.
    void note_cancel() {
        ++cancels_;
        review();
    }
    [[nodiscard]] const std::atomic<std::uint64_t>& cancels() const { return cancels_; }

    /// Joins the thread that watches the deadlines.
    void stop();

private:
    void review();
    void watch();

    alignas(cache_line) std::atomic<std::uint64_t> cancels_{0};
    alignas(cache_line) std::mutex mutex_;
    std::condition_variable changed_;
    std::map<const Task*, std::stop_source> sources_;
    Clock::time_point next_deadline_ = Clock::time_point::max();
    bool is_stopping_ = false;
    Thread watcher_;
};

} // namespace ceria::detail
