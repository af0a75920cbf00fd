#pragma once

#include "support/Doorbell.h"

#include <atomic>
#include <cstdint>

namespace ceria::detail {

/// Wakes all its sleepers at the next news of any kind. Until one sleeps again, a ring is a single load.
class NewsBell {
public:
    /// The news must have been published before a `full_fence` or a sequentially consistent exchange, or under a lock
    /// that the sleeper takes to look for it.
    void ring() {
        if (!is_armed_.load() || !is_armed_.exchange(false)) return;
        ++rings_;
        doorbell_.ring();
    }

    template <class HasNews>
    void sleep_unless(HasNews has_news) {
        const std::uint64_t seen = rings_;
        is_armed_ = true;
        full_fence();
        if (!has_news()) doorbell_.wait([&] { return rings_ != seen; });
    }

private:
    alignas(cache_line) std::atomic<bool> is_armed_{false};
    alignas(cache_line) std::atomic<std::uint64_t> rings_{0};
    Doorbell doorbell_;
};

} // namespace ceria::detail
