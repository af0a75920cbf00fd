#include "api/Throttle.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t most_in_flight = 32768;
constexpr std::uint64_t stretch = 16384;
constexpr Clock::duration least_patience = 50ms;
constexpr Clock::duration most_patience = 10s;

} // namespace

void Throttle::wait_if_ahead(std::uint64_t spawned) {
    std::uint64_t ended = ended_.load(std::memory_order_relaxed);
    if (spawned < free_until_ || spawned <= ended + most_in_flight) return;

    // If the tasks moved on after the last time that they seemed stuck, they were only slow.
    Clock::time_point progress = Clock::now();
    if (const Clock::rep since = stuck_since_; since != 0 && ended != stuck_at_) {
        longest_gap_ = progress.time_since_epoch().count() - since;
        stuck_since_ = 0;
    }
    const Clock::duration patience = std::clamp(2 * Clock::duration(longest_gap_), least_patience, most_patience);

    for (Clock::duration nap = 50us; spawned > ended + most_in_flight; nap = std::min<Clock::duration>(2 * nap, 2ms)) {
        std::this_thread::sleep_for(nap);
        const std::uint64_t before = std::exchange(ended, ended_.load(std::memory_order_relaxed));
        if (ended != before || preparations != 0) progress = Clock::now();
        if (Clock::now() - progress < patience) continue;
        if (stuck_since_ == 0) stuck_since_ = progress.time_since_epoch().count();
        stuck_at_ = ended;
        longest_gap_ = longest_gap_ / 2;
        free_until_ = spawned + stretch;
        return;
    }
}

} // namespace ceria::detail
