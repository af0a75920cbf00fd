#pragma once

#include "graph/Task.h"
#include "support/SpinLock.h"

#include <array>
#include <atomic>
#include <cstdint>

namespace ceria::detail {

/// A queue of free tasks for a thread that is no CPU worker. Core returns tasks to the top of the pool at any moment,
/// so only here does the thread know which it will take next, and can prefetch them.
class alignas(cache_line) TaskStock {
public:
    static constexpr std::uint32_t capacity = 64;

    [[nodiscard]] std::uint32_t size() const { return end_ - first_; }
    void push(Task& task) { tasks_[end_++ % capacity] = &task; }
    Task& pop() { return *tasks_[first_++ % capacity]; }
    /// The one that `pop` gives for the nth time from now, or null.
    [[nodiscard]] const Task* ahead(std::size_t n) const {
        return n <= size() ? tasks_[(first_ + n - 1) % capacity] : nullptr;
    }

    SpinLock lock;
    bool is_closed = false; ///< Its manager has ended, and lives on only while tasks are out of the pool.

private:
    std::uint32_t first_ = 0;
    std::uint32_t end_ = 0;
    std::array<Task*, capacity> tasks_{};
};

/// Threads take these in turn, so that few share one.
struct TaskStocks {
    TaskStock& of_this_thread() {
        static constinit std::atomic<std::uint32_t> threads{0};
        static constinit thread_local std::uint32_t number = 0;
        if (number == 0) number = ++threads;
        return all[number % all.size()];
    }

    std::array<TaskStock, 16> all;
};

} // namespace ceria::detail
