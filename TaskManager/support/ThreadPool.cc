#include "support/ThreadPool.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

void ThreadPool::submit(std::function<void()> job, std::size_t depth) {
    const std::lock_guard lock(mutex_);
    if (depth >= tiers_.size()) tiers_.resize(depth + 1);
    tiers_[depth].jobs.push_back(std::move(job));
    std::size_t wanted = 0;
    for (const Tier& tier : tiers_) wanted += std::min(width_, tier.running + tier.jobs.size());
    if (threads_.size() < wanted) threads_.emplace_back([this] { work(); });
    changed_.notify_one();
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

ThreadPool::Tier* ThreadPool::deepest_with_work() {
    const auto has_work = [&](const Tier& tier) { return !tier.jobs.empty() && tier.running < width_; };
    const auto tier = std::find_if(tiers_.rbegin(), tiers_.rend(), has_work);
    return tier == tiers_.rend() ? nullptr : &*tier;
}

void ThreadPool::work() {
    std::unique_lock lock(mutex_);
    while (true) {
        Tier* tier = nullptr;
        changed_.wait(lock, [&] { return (tier = deepest_with_work()) != nullptr || stopping_; });
        if (tier == nullptr) return;
        const std::function<void()> job = std::move(tier->jobs.front());
        tier->jobs.pop_front();
        ++tier->running;
        // This thread may have left room in one tier and taken its next job from another.
        if (deepest_with_work() != nullptr) changed_.notify_one();
        lock.unlock();
        job();
        lock.lock();
        --tier->running;
    }
}

} // namespace ceria::detail
