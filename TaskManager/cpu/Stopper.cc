#include "cpu/Stopper.h"

#include "graph/Cancellation.h"

#include <algorithm>
#include <vector>

namespace ceria::detail {

namespace {

Clock::time_point first_deadline_over(const Task& task) {
    return std::min(deadline_of(task), task.parent == nullptr ? Clock::time_point::max() : task.lineage.deadline);
}

} // namespace

std::stop_token Stopper::token_for(Task& task) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point deadline = first_deadline_over(task);
    if (deadline != Clock::time_point::max() && !watcher_) watcher_ = Thread([this] { watch(); });
    const auto [entry, is_new] = sources_.try_emplace(&task);
    if (!is_new) return entry->second.get_token();
    task.set(Task::saw_stop);
    // It has no callbacks yet, so this runs none under the lock.
    if (is_cancelled(task)) entry->second.request_stop();
    if (deadline < next_deadline_) {
        next_deadline_ = deadline;
        changed_.notify_one();
    }
    return entry->second.get_token();
}

void Stopper::forget(const Task& task) {
    const std::lock_guard lock(mutex_);
    sources_.erase(&task);
}

/// Asks every function that is now cancelled or late to stop.
void Stopper::review() {
    std::vector<std::stop_source> due;
    {
        const std::lock_guard lock(mutex_);
        const Clock::time_point now = Clock::now();
        next_deadline_ = Clock::time_point::max();
        for (const auto& [task, source] : sources_) {
            const Clock::time_point deadline = first_deadline_over(*task);
            if (is_cancelled(*task) || deadline <= now) due.push_back(source);
            if (deadline > now) next_deadline_ = std::min(next_deadline_, deadline);
        }
    }
    for (const std::stop_source& source : due) source.request_stop();
}

void Stopper::watch() {
    std::unique_lock lock(mutex_);
    while (!is_stopping_) {
        if (const Clock::time_point deadline = next_deadline_; deadline == Clock::time_point::max()) {
            changed_.wait(lock);
        } else if (changed_.wait_until(lock, deadline) == std::cv_status::timeout) {
            lock.unlock();
            review();
            lock.lock();
        }
    }
}

void Stopper::stop() {
    {
        const std::lock_guard lock(mutex_);
        is_stopping_ = true;
    }
    changed_.notify_one();
    watcher_.join();
}

} // namespace ceria::detail
