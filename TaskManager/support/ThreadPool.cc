#include "support/ThreadPool.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

void ThreadPool::submit(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    staff();
}

void ThreadPool::stop() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
}

void ThreadPool::staff() {
    if (!stopping_ && threads_.size() < std::min(width_, running_ + jobs_.size())) {
        threads_.emplace_back([this] { work(); });
    }
    changed_.notify_one();
}

void ThreadPool::work() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [this] { return stopping_ || (!jobs_.empty() && running_ < width_); });
        if (jobs_.empty()) return;
        const std::function<void()> job = std::move(jobs_.front());
        jobs_.pop_front();
        ++running_;
        lock.unlock();
        job();
        lock.lock();
        --running_;
    }
}

ThreadPool::StandAside::StandAside(ThreadPool& pool) : pool_(pool) {
    const std::lock_guard lock(pool_.mutex_);
    ++pool_.width_;
    pool_.staff();
}

ThreadPool::StandAside::~StandAside() {
    const std::lock_guard lock(pool_.mutex_);
    --pool_.width_;
}

} // namespace ceria::detail
