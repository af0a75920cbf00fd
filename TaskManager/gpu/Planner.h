#pragma once

#include "gpu/Merger.h"
#include "gpu/Merging.h"
#include "gpu/PinnedRanges.h"
#include "gpu/QueueChoice.h"
#include "gpu/TaskList.h"

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Runs the passes over one device's lists, on its thread, and keeps what they learn from one list for the next.
class Planner {
public:
    Planner(Device& device, const DeviceLimits& limits, bool fuses);

    [[nodiscard]] bool merges() const { return merges_; }
    Merger& merger() { return merger_; }

    /// Readies a list for the device, which finds its table in that arena. `follows_list` is whether the list before it
    /// is still in flight.
    void plan(TaskList& list, std::uint32_t table_arena, const PinnedRanges& pinned, bool follows_list);
    /// As in `Spread`, for the next lists.
    void avoid_sides(unsigned busy_sides) { spread_.busy_sides = busy_sides; }
    /// Whether `Merger::build` should be called. It says so once.
    bool take_wish_to_merge() { return std::exchange(wishes_to_merge_, false); }
    /// Learns from a list that has completed, and that took so long to enqueue.
    void completed(const TaskList& list, float seconds_to_enqueue);

private:
    /// This thread's version of a replay's graph.
    struct Kept {
        std::weak_ptr<const CommandGraph> original;
        std::uint64_t seats_version = 0;
        command::Replay replay;
        std::vector<const Kernel*> unseated; ///< One for each launch that lacked a seat.
    };

    void plan_fills(CommandGraph& graph);
    void plan_replay(command::Replay& replay);
    Kept keep(const command::Replay& replay);
    std::shared_ptr<CommandGraph> merged(const command::Replay& replay, Kept& kept);
    [[nodiscard]] std::vector<const Kernel*> unseated_in(const CommandGraph& graph) const;
    void note_missed(const std::vector<const Kernel*>& kernels);

    Device& device_;
    DeviceLimits limits_;
    bool fuses_;
    bool merges_;
    Merger merger_;
    std::uint64_t seats_version_ = 0;
    std::shared_ptr<const Seats> seats_ = merger_.seats();
    bool wishes_to_merge_ = false;
    MergingPass merging_;
    std::map<const CommandGraph*, Kept> kept_;
    Spread spread_;
    bool may_spread_; ///< The device, and not this thread, has set the pace of late.
    bool last_was_only_kernels_ = false;
};

} // namespace ceria::detail
