#pragma once

#include "support/SpinLock.h"

#include <ceria/detail/Outside.h>

#include <atomic>
#include <mutex>

namespace ceria::detail {

/// A manager's `Poller`, if it has one. It lets one worker in at a time.
class alignas(cache_line) PollerSlot {
public:
    void set(Poller* poller) {
        const std::lock_guard lock(lock_);
        poller_ = poller;
    }

    [[nodiscard]] bool is_set() const { return poller_.load(std::memory_order_relaxed) != nullptr; }

    /// Does nothing if another worker is at it.
    void poll() {
        const std::unique_lock lock(lock_, std::try_to_lock);
        if (lock && is_set()) poller_.load()->poll();
    }

    void note_sleep() {
        if (!is_set()) return;
        const std::lock_guard lock(lock_);
        if (is_set()) poller_.load()->note_sleep();
    }

private:
    SpinLock lock_;
    std::atomic<Poller*> poller_{nullptr};
};

} // namespace ceria::detail
