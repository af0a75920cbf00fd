#include "support/ThreadPool.h"

#include <ceria/Error.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

void ThreadPool::submit(std::function<void()> job, std::size_t depth, void* tag, int priority) {
    const std::lock_guard lock(mutex_);
    if (stopping_) throw OutOfMemory("the manager's threads have ended");
    if (depth >= tiers_.size()) tiers_.resize(depth + 1);
    PriorityQueue<Job>& jobs = tiers_[depth].jobs;
    std::size_t wanted = 0;
    for (const Tier& tier : tiers_)
        wanted += std::min(width_, tier.running + tier.jobs.size() + (&tier.jobs == &jobs ? 1 : 0));
    try {
        if (threads_.size() < wanted) threads_.emplace_back([this] { work(); }, cores_);
    } catch (const OutOfMemory&) {
        if (threads_.empty() || kind_ == Jobs::may_block_each_other) throw;
    }
    jobs.push({std::move(job), tag}, priority);
    changed_.notify_one();
}

void* ThreadPool::withdraw(const std::function<bool(void*)>& is_wanted) {
    const std::lock_guard lock(mutex_);
    for (std::size_t depth = 1; depth < tiers_.size(); ++depth) {
        // The first jobs have a free thread each, which is about to take them.
        const std::size_t free_threads = width_ - tiers_[depth].running;
        std::size_t seen = 0;
        const auto may_take = [&](const Job& job) { return ++seen > free_threads && is_wanted(job.tag); };
        if (const std::optional<Job> job = tiers_[depth].jobs.take_first(may_take)) return job->tag;
    }
    return nullptr;
}

void ThreadPool::drain() {
    const auto is_idle = [](const Tier& tier) { return tier.running == 0 && tier.jobs.empty(); };
    std::unique_lock lock(mutex_);
    job_ended_.wait(lock, [&] { return std::ranges::all_of(tiers_, is_idle); });
}

void ThreadPool::stop() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_all();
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
        std::function<void()> job = tier->jobs.pop().run;
        ++tier->running;
        // This thread may have left room in one tier and taken its next job from another.
        if (deepest_with_work() != nullptr) changed_.notify_one();
        lock.unlock();
        // What the job holds goes before the lock is taken again, since its destructor may submit another.
        std::exchange(job, nullptr)();
        lock.lock();
        --tier->running;
        job_ended_.notify_all();
    }
}

} // namespace ceria::detail
