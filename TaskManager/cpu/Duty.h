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
/// A task that was thought quick may take long or block. So a watchdog looks every millisecond while errands are being
/// run, and takes the duty from a worker that it finds twice on the same one.
class Duty {
public:
    /// `on_revoked` is called on the revoking thread, once the duty is free. The watchdog calls `on_reminder`.
    Duty(std::function<void()> on_revoked, std::function<void()> on_reminder);
    Duty(const Duty&) = delete;
    Duty& operator=(const Duty&) = delete;
    ~Duty() { stop(); }

    void stop();

    [[nodiscard]] bool is_held() const { return state_.load(std::memory_order_relaxed) != free; }
    bool try_take() { return !is_held() && change(free, held); }
    void release() { state_.store(free); }

    /// The holder is about to run the program's code. `errand` is above 1 and has never been used before.
    void begin_errand(std::uint64_t errand) {
        state_.store(errand);
        if (!is_watching_.load()) start_watching();
    }
    [[nodiscard]] bool is_on(std::uint64_t errand) const { return state_.load(std::memory_order_relaxed) == errand; }
    /// Returns whether the worker still holds the duty.
    bool end_errand(std::uint64_t errand) { return change(errand, held); }
    /// Frees the duty if that errand is still being run.
    void revoke(std::uint64_t errand);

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
