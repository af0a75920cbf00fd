#pragma once

#include "graph/Task.h"
#include "support/RankedQueue.h"
#include "support/SpinLock.h"

#include <atomic>
#include <cstddef>
#include <mutex>

namespace ceria::detail {

/// Ready tasks by priority, for any thread. Looking at an empty one takes no lock.
class SharedQueue {
public:
    void push(Task& task) {
        const std::lock_guard lock(lock_);
        tasks_.push(task);
        ++size_;
    }

    Task* pop() {
        if (size() == 0) return nullptr;
        const std::lock_guard lock(lock_);
        if (tasks_.empty()) return nullptr;
        --size_;
        return &tasks_.pop();
    }

    [[nodiscard]] std::size_t size() const { return size_.load(); }

private:
    std::atomic<std::size_t> size_{0};
    SpinLock lock_;
    RankedQueue<Task> tasks_;
};

} // namespace ceria::detail
