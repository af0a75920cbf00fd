#include "support/Throttle.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t soft_limit = 16384;
constexpr std::uint64_t hard_limit = 131072;
constexpr std::uint64_t stretch = 16384;
constexpr Clock::duration soft_patience = 1ms;
constexpr Clock::duration hard_patience = 50ms;
constexpr Clock::duration longest_pause = 4ms;
constexpr int largest_patience_factor = 256;

} // namespace

bool Throttle::is_ahead(std::uint64_t spawned, std::uint64_t ended) {
    return spawned > ended + soft_limit;
}

void Throttle::wait_if_ahead(std::uint64_t spawned, const Ended& count_ended) {
    const std::uint64_t ended = count_ended();
    if (!is_ahead(spawned, ended)) {
        patience_factor_.store(1, std::memory_order_relaxed);
    } else if (spawned <= ended + hard_limit) {
        if (ended != stalled_at_) wait_for_workers(count_ended, spawned - soft_limit, soft_patience, false);
    } else if (spawned >= stretch_end_) {
        const std::uint64_t last_stall = stalled_at_;
        if (wait_for_workers(count_ended, spawned - hard_limit, patience_factor_.load() * hard_patience, true)) return;
        stretch_end_ = spawned + stretch;
        // Tasks that have moved on since the last stall are slow and not stuck, and earn more patience.
        if (stalled_at_ != last_stall) patience_factor_ = std::min(2 * patience_factor_, largest_patience_factor);
    }
}

/// Returns false if it gave up, because no task ended for as long as `patience`.
bool Throttle::wait_for_workers(const Ended& count_ended, std::uint64_t ended_at_least, Clock::duration patience,
                                bool waits_for_builds) {
    std::uint64_t ended = count_ended();
    Clock::time_point progress = Clock::now();
    for (Clock::duration nap = 50us; ended < ended_at_least; nap = std::min({2 * nap, patience / 4, longest_pause})) {
        std::this_thread::sleep_for(nap);
        const std::uint64_t before = std::exchange(ended, count_ended());
        if (ended != before || (waits_for_builds && preparations_ != 0)) progress = Clock::now();
        if (Clock::now() - progress >= patience) {
            stalled_at_ = ended;
            return false;
        }
    }
    return true;
}

} // namespace ceria::detail
