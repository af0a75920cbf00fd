#pragma once

#include "support/SpinLock.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace ceria::detail {

/// Lets threads sleep until a lock-free condition holds. Whoever makes it hold rings afterwards, which takes no lock
/// and no system call while nobody sleeps.
class Doorbell {
public:
    void ring() {
        full_fence();
        if (!has_sleepers()) return;
        { const std::lock_guard lock(mutex_); }
        rung_.notify_all();
    }

    /// Exact after a `full_fence`.
    [[nodiscard]] bool has_sleepers() const { return sleepers_.load(std::memory_order_relaxed) != 0; }

    template <class Ready>
    void wait(Ready ready) {
        Sleeper sleeper(*this);
        rung_.wait(sleeper.lock, ready);
    }

    template <class Ready>
    bool wait_for(Clock::duration limit, Ready ready) {
        Sleeper sleeper(*this);
        return rung_.wait_for(sleeper.lock, limit, ready);
    }

private:
    struct Sleeper {
        explicit Sleeper(Doorbell& doorbell) : count(doorbell.sleepers_), lock(doorbell.mutex_) {
            ++count;
            full_fence();
        }
        Sleeper(const Sleeper&) = delete;
        Sleeper& operator=(const Sleeper&) = delete;
        ~Sleeper() { --count; }

        std::atomic<int>& count;
        std::unique_lock<std::mutex> lock;
    };

    std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable rung_;
};

} // namespace ceria::detail
