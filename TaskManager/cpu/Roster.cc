#include "cpu/Roster.h"

namespace ceria::detail {

void Roster::wake_any() {
    std::unique_lock lock(mutex_);
    if (!sleepers_.empty()) get_up(sleepers_.back(), lock);
}

void Roster::wake(std::size_t worker) {
    std::unique_lock lock(mutex_);
    if (beds_[worker].is_taken) get_up(worker, lock);
}

void Roster::lie_down(std::size_t worker) {
    {
        const std::lock_guard lock(mutex_);
        beds_[worker].is_taken = true;
        sleepers_.push_back(worker);
        ++sleeping_;
        --searching_;
    }
    full_fence();
}

/// The waker counts the worker in, so that nobody wakes a second one for the same work meanwhile.
void Roster::get_up(std::size_t worker, std::unique_lock<std::mutex>& lock) {
    std::erase(sleepers_, worker);
    beds_[worker].is_taken = false;
    ++searching_;
    --sleeping_;
    lock.unlock();
    beds_[worker].woken.notify_one();
}

} // namespace ceria::detail
