#include "support/ThreadPool.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

void ThreadPool::submit(std::function<void()> job, std::size_t depth, void* tag, int priority) {
    const std::lock_guard lock(mutex_);
    if (depth >= tiers_.size()) tiers_.resize(depth + 1);
    std::deque<Job>& jobs = tiers_[depth].jobs;
    const auto is_before = [&](const Job& queued) { return queued.priority >= priority; };
    jobs.insert(std::partition_point(jobs.begin(), jobs.end(), is_before), {std::move(job), tag, priority});
    std::size_t wanted = 0;
    for (const Tier& tier : tiers_) wanted += std::min(width_, tier.running + tier.jobs.size());
    if (threads_.size() < wanted) threads_.emplace_back([this] { work(); });
    changed_.notify_one();
}

void* ThreadPool::withdraw(const std::function<bool(void*)>& is_wanted) {
    const std::lock_guard lock(mutex_);
    for (std::size_t depth = 1; depth < tiers_.size(); ++depth) {
        std::deque<Job>& jobs = tiers_[depth].jobs;
        for (std::size_t i = width_ - tiers_[depth].running; i < jobs.size(); ++i) {
            void* const tag = jobs[i].tag;
            if (!is_wanted(tag)) continue;
            jobs.erase(jobs.begin() + static_cast<std::ptrdiff_t>(i));
            return tag;
        }
    }
    return nullptr;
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
        const std::function<void()> job = std::move(tier->jobs.front().run);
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
