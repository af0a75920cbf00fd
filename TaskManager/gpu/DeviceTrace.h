#pragma once

#include "gpu/CauseFinder.h"
#include "gpu/Device.h"
#include "gpu/Fingerprints.h"
#include "gpu/TaskList.h"
#include "trace/Batch.h"
#include "trace/Stream.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Follows the lists through one device's slots, and records each when it leaves. For that device's thread.
class DeviceTrace {
public:
    DeviceTrace(Device& device, trace::Stream& stream, bool fuse) : device_(device), stream_(stream), fuse_(fuse) {}

    /// A slot has taken a list, and has yet to plan and pack it.
    void loaded(std::size_t slot, const TaskList& list);
    /// These two stand around the enqueueing of each of its commands' steps.
    void begin_step(std::size_t slot);
    void end_step(std::size_t slot, CommandIndex command, std::size_t step);
    /// Has the times of the merged launch that was the last step follow it to the host.
    void fetch_times(std::size_t slot, const command::Merged& merged, std::uint32_t table_arena, Queue queue);
    /// Its downloads are in host memory.
    void completed(const TaskList& list);
    /// Its commands have ended or been given up, and its tasks have yet to end.
    void unloading(std::size_t slot, const TaskList& list);

private:
    struct Step {
        CommandIndex command;
        std::size_t step;
        Interval enqueued;
        std::size_t stopwatches;  ///< Where its own end.
        std::size_t counters = 0; ///< Of a merged launch: their block.
    };
    struct Supply {
        const TaskList::Supply* first;
        std::uint64_t bytes = 0;
        std::uint64_t lent_bytes = 0;
        trace::Fingerprints::Tally tally;
    };
    struct Counters {
        std::unique_ptr<PinnedBlock> block;
        std::size_t bytes = 0;
    };
    struct InFlight {
        Clock::time_point loaded;
        std::vector<Step> steps;
        Stopwatches stopwatches;
        std::vector<Supply> supplies;
        std::vector<Counters> counters; ///< Kept for later lists.
        std::size_t counters_used = 0;
        CauseFinder::Findings findings;
    };

    void describe(const TaskList& list, const Step& step, trace::Batch& batch, trace::Batch::Command& record);
    void add_spans(const TaskList& list, const Step& step, const Counters& counters, const trace::Batch::Command& whole,
                   trace::Batch& batch);
    static void add_tasks(std::span<const Task* const> tasks, trace::Batch& batch, trace::Batch::Command& record);
    std::string_view why_apart(const Command& command);

    Device& device_;
    trace::Stream& stream_;
    bool fuse_;
    std::array<InFlight, slot_count> slots_;
    Clock::time_point step_began_;
    trace::Fingerprints fingerprints_;
    CauseFinder cause_finder_;

    // Of the list being recorded.
    std::vector<Interval> times_;
    std::vector<std::vector<const Task*>> tasks_of_; ///< By command, after fusion.
    std::uint32_t level_ = 0;                        ///< Of the last launch.
    std::vector<const command::Launch*> in_level_;   ///< The first launch of each kernel there.
};

} // namespace ceria::detail
