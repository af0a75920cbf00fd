#pragma once

#include "support/Doorbell.h"
#include "support/SpinLock.h"
#include "support/Thread.h"

#include <atomic>
#include <cstdint>
#include <functional>

namespace ceria::detail {

/// The right of one idle worker to run Core and the quick tasks, which keeps their data in one core's cache.
///
/// A task that was thought quick may take long or block. So a watchdog looks every millisecond while jobs are being
/// run, and takes the role from a worker that it finds twice on the same one.
class Coordinator {
public:
    /// `on_revoked` is called on the revoking thread, once the role is free. The watchdog calls `on_reminder`.
    Coordinator(std::function<void()> on_revoked, std::function<void()> on_reminder);
    Coordinator(const Coordinator&) = delete;
    Coordinator& operator=(const Coordinator&) = delete;
    ~Coordinator() { stop(); }

    void stop();

    [[nodiscard]] bool is_held() const { return state_.load(std::memory_order_relaxed) != free; }
    bool try_take() { return !is_held() && change(free, held); }
    void release() { state_.store(free); }

    /// The holder is about to run the program's code. `job` is above 1 and has never been used before.
    void begin_job(std::uint64_t job) {
        state_.store(job);
        if (!is_watching_.load()) start_watching();
    }
    [[nodiscard]] bool is_on(std::uint64_t job) const { return state_.load(std::memory_order_relaxed) == job; }
    /// Returns whether the worker still holds the role.
    bool end_job(std::uint64_t job) { return change(job, held); }
    /// Frees the role if that job is still being run.
    void revoke(std::uint64_t job);

    /// Has `on_reminder` called within about a millisecond.
    void remind() {
        if (!has_reminder_.load()) has_reminder_ = true;
        if (!is_watching_.load()) start_watching();
    }

private:
    static constexpr std::uint64_t free = 0;
    static constexpr std::uint64_t held = 1;

    bool change(std::uint64_t from, std::uint64_t to) { return state_.compare_exchange_strong(from, to); }
    void start_watching();
    void watch();

    alignas(cache_line) std::atomic<std::uint64_t> state_{free};
    alignas(cache_line) std::atomic<bool> is_watching_{false};
    std::atomic<bool> has_reminder_{false};
    std::atomic<bool> stopping_{false};
    std::function<void()> on_revoked_;
    std::function<void()> on_reminder_;
    alignas(cache_line) Doorbell doorbell_;
    Thread watchdog_;
};

} // namespace ceria::detail
