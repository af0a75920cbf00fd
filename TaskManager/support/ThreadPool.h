#pragma once

#include "support/PriorityQueue.h"
#include "support/Thread.h"

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

namespace ceria::detail {

/// Threads for jobs that block: I/O tasks and builds. They start when first needed.
///
/// Each job has a depth, and may wait only for deeper ones. Each depth has its own share of threads, so waiting jobs
/// can never fill the pool.
class ThreadPool {
public:
    /// Whether a job may wait for another of its depth. If not, fewer threads than `width` only make them slower.
    enum class Jobs : std::uint8_t { independent, may_block_each_other };

    /// At most `width` jobs of one depth run at a time.
    explicit ThreadPool(std::size_t width, Jobs jobs = Jobs::independent) : width_(width), kind_(jobs) {}
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    ~ThreadPool() { stop(); }

    /// `job` must not throw. `tag` stands for it in `withdraw`. A higher priority starts first.
    /// Throws `OutOfMemory`, and takes no job, if that needs a thread which it cannot have, as after `stop`.
    void submit(std::function<void()> job, std::size_t depth = 0, void* tag = nullptr, int priority = 0);

    /// Takes back a job of depth 1 or more that has to queue for a thread and whose tag `is_wanted`. Returns the tag,
    /// or null.
    void* withdraw(const std::function<bool(void*)>& is_wanted);

    /// Returns when no job is queued or running.
    void drain();
    /// Runs the jobs submitted so far and joins the threads.
    void stop();

private:
    struct Job {
        std::function<void()> run;
        void* tag;
    };

    struct Tier {
        PriorityQueue<Job> jobs;
        std::size_t running = 0;
    };

    Tier* deepest_with_work();
    void work();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::condition_variable job_ended_;
    std::deque<Tier> tiers_;
    std::vector<Thread> threads_;
    const Cores cores_ = usable_cores(); ///< Its maker's, since any thread may submit.
    std::size_t width_;
    Jobs kind_;
    bool stopping_ = false;
};

} // namespace ceria::detail
