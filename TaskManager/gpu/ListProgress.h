#pragma once

#include "support/Doorbell.h"

#include <atomic>
#include <cstdint>

namespace ceria::detail {

/// Tells other threads how far a device's thread has come in giving its lists to the driver.
class ListProgress {
public:
    /// One list's turn. Unless `succeed` is called, the list counts as failed.
    class Turn {
    public:
        Turn(ListProgress& progress, std::uint64_t list) : progress_(progress), list_(list) {}
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() {
            if (progress_.has_reached(list_)) return;
            ++progress_.failures_;
            progress_.reach(list_);
        }

        void succeed() { progress_.reach(list_); }

    private:
        ListProgress& progress_;
        std::uint64_t list_;
    };

    /// Whether the lists up to that number are with the driver, or have failed.
    [[nodiscard]] bool has_reached(std::uint64_t list) const { return latest_ >= list; }
    [[nodiscard]] std::uint64_t failures() const { return failures_; }
    /// It rings after each list.
    Doorbell& doorbell() { return doorbell_; }

private:
    void reach(std::uint64_t list) {
        latest_.store(list, std::memory_order_release);
        doorbell_.ring();
    }

    std::atomic<std::uint64_t> latest_{0};
    std::atomic<std::uint64_t> failures_{0};
    Doorbell doorbell_;
};

} // namespace ceria::detail
