#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ceria::detail {

/// Threads for jobs that block: I/O tasks and builds. They start when first needed.
class ThreadPool {
public:
    /// At most `width` jobs run at a time, not counting those under a `StandAside`.
    explicit ThreadPool(std::size_t width) : width_(width) {}
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    ~ThreadPool() { stop(); }

    /// `job` must not throw.
    void submit(std::function<void()> job);

    /// Runs the jobs submitted so far and joins the threads.
    void stop();

    /// Held by a job while it waits for other jobs, so that waiting ones can never fill the pool.
    class StandAside {
    public:
        explicit StandAside(ThreadPool& pool);
        StandAside(const StandAside&) = delete;
        StandAside& operator=(const StandAside&) = delete;
        ~StandAside();

    private:
        ThreadPool& pool_;
    };

private:
    void staff();
    void work();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> jobs_;
    std::vector<std::thread> threads_;
    std::size_t width_;
    std::size_t running_ = 0;
    bool stopping_ = false;
};

} // namespace ceria::detail
