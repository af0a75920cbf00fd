#pragma once

#include "gpu/Device.h"
#include "gpu/TaskList.h"
#include "schedule/Load.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <vector>

namespace ceria::detail {

/// Learns how long one device's kernels take, and keeps the work in a card's lists to about a millisecond.
/// Only tasks that are in no list can be cancelled or overtaken, and a task ends only with its list.
class Pacer {
public:
    /// Call it once the device is open. Until then, and if the limits give no `groups_at_once`, every task fits.
    void fit_to(const DeviceLimits& limits, bool fuses);

    /// Whether the open list can take the task and not end much later for it. It is false for an empty list.
    [[nodiscard]] bool fits(const Load& load) const {
        const KernelTime& time = *load.time;
        return work_ + work_of(load) <= most_work_ &&
               (time.is_measured ? time.seconds <= longest_welcome_ : welcomes_unmeasured_);
    }
    void add(const Load& load) {
        if (load.time->list != list_ || load.waves > shares_[load.time->share].widest) [[unlikely]]
            enter(load);
        Share& share = shares_[load.time->share];
        share.waves += waves_of(load);
        ++share.tasks;
        work_ += work_of(load);
    }
    [[nodiscard]] bool is_empty() const { return shares_.empty(); }

    /// Whether a few such tasks in a chain would fill a list's time, and leave the device nearly empty.
    [[nodiscard]] bool is_slow_and_narrow(const Load& load) const {
        return std::min(load.time->seconds, load.time->earlier_seconds) >= list_seconds_ / 4 && load.waves < 0.5F;
    }
    /// Notes such a task, which ends a chain of that many in the open list.
    void add_slow(const Load& load, std::uint32_t depth);
    /// Whether those take all of the list's time before one at that depth could start.
    [[nodiscard]] bool is_too_deep(std::uint32_t depth) const;
    /// Whether the open list's longest chain, of that depth, takes all of a list's time.
    [[nodiscard]] bool has_long_chain(std::uint32_t depth) const { return is_long(chain_seconds(shares_, depth)); }
    [[nodiscard]] bool is_long(float seconds) const { return seconds >= list_seconds_; }

    /// The open list is being sent. Returns how long it is expected to take. If it `is_front`, only its work counts as
    /// being ahead, and not its chains.
    float close(std::uint32_t depth, bool is_front);
    /// Takes in the answer to the oldest list. Urgent tasks are often unlike the others of their kernel, so their lists
    /// teach nothing. Nor does one that `may_have_waited` for something other than the lists before it.
    void learn(const TaskList& list, bool may_have_waited = false);

    /// Whether the lists that have been sent hold enough, so that no more should be written.
    [[nodiscard]] bool is_ahead() const { return is_ahead_; }
    /// Makes that so if the oldest list is long overdue, and another waits behind it.
    void look_at_clock();

private:
    static constexpr float forever = std::numeric_limits<float>::infinity();

    /// The tasks of one kernel in a list.
    struct Share {
        KernelTime* time;
        float widest = 0; ///< The waves of the largest.
        float waves = 0;
        std::uint32_t tasks = 0;
    };
    struct Sent {
        std::vector<Share> shares;
        std::uint32_t depth;
        float expected;
        float ahead; ///< What it counts for in `is_ahead`.
    };

    [[nodiscard]] float waves_of(const Load& load) const { return std::max(load.waves, least_waves_); }
    [[nodiscard]] float work_of(const Load& load) const {
        return load.time->is_measured ? load.time->seconds * waves_of(load) : guess_;
    }
    [[nodiscard]] float seconds_of(const Share& share) const;
    [[nodiscard]] float chain_seconds(const std::vector<Share>& shares, std::uint32_t depth) const;
    [[nodiscard]] float expected_seconds(const std::vector<Share>& shares, std::uint32_t depth) const;
    void enter(const Load& load);
    void count_ahead();

    float list_seconds_ = forever;
    float guess_ = 0;
    float least_waves_ = 0;
    std::deque<Sent> sent_;
    std::vector<std::vector<Share>> spare_;
    Clock::time_point oldest_since_;
    bool is_ahead_ = false;

    // Of the open list.
    std::uint64_t list_ = 1;
    std::vector<Share> shares_;
    std::vector<float> slowest_; ///< Of the slow and narrow tasks at each depth.
    float work_ = 0;             ///< The time that it would take if its tasks filled the device throughout.
    float most_work_ = -1;
    float longest_welcome_ = 0;
    bool welcomes_unmeasured_ = false;
};

} // namespace ceria::detail
