#pragma once

#include "gpu/Device.h"
#include "graph/HeldError.h"
#include "memory/Copy.h"
#include "support/SpinLock.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

namespace ceria::detail {

class Inspection;
struct Task;

/// The most lists that a device may have been sent and not yet have answered.
inline constexpr std::size_t most_lists_sent = 4;
/// A launch of this many work items gains nothing from more tasks.
inline constexpr std::size_t most_fused_items = std::size_t{1} << 26;

/// A batch of tasks for one device, with every decision about their memory made. Core fills it, the GpuScheduler
/// runs it and hands it back with the reply filled in.
///
/// It is cut into stages, so that one stage's kernels overlap the next one's uploads and the last one's downloads.
/// Within a stage, all uploads come first, then the fills, then the moves and tasks level by level, then all downloads.
struct TaskList {
    static constexpr std::uint32_t untimed = UINT32_MAX;

    struct Transfer {
        DeviceAddress device;
        std::byte* host = nullptr;
        std::uint64_t bytes = 0;
        std::uint32_t padding = 0; ///< Bytes before `device` that a packed copy may run through.
        /// An older download of these bytes is on its way. Only unpacking is sure to come after that has landed.
        bool needs_staging = false;
        std::uint64_t rows = 1;       ///< They share `bytes`.
        std::uint64_t host_pitch = 0; ///< An upload with none repeats one row.
        std::uint64_t device_pitch = 0;

        [[nodiscard]] std::uint64_t width() const { return bytes / rows; }
    };

    /// Memory that is set to a repeated pattern. The scheduler fills host memory itself, with a pattern of any size.
    struct Fill {
        DeviceAddress to;
        std::uint64_t bytes = 0;
        std::span<const std::byte> pattern;
    };

    /// A copy within the device, or from a peer, before the tasks of its level.
    struct Move {
        static constexpr std::int32_t no_peer = -1;

        DeviceAddress to;
        DeviceAddress from;
        Rect rect;
        std::uint32_t level = 0;
        std::int32_t peer = no_peer;
    };

    /// Tasks that differ only in their rows, which follow each other in `rows`. More than one only if they `may_fuse`.
    struct Entry {
        Kernel* kernel = nullptr;
        LaunchShape shape;
        std::uint32_t level = 0; ///< Tasks of one level and stage are independent.
        std::uint32_t tasks = 1;
        std::uint32_t operands = 0; ///< Where those of its first task start.
        std::uint32_t row = 0;      ///< Where its rows start.
        Form form = Form::original;
        bool may_fuse = false;
        /// The device may refuse this shape. The scheduler then tries the original form, and replies through `form`
        /// and `is_refused`. Nothing in the lists depends on such a task.
        bool is_trial = false;
        bool is_refused = false;
        bool is_fold = false;    ///< It folds the private copies of other entries, and has no Task.
        bool is_routine = false; ///< It stands for the launches of the routine that `operands` counts.
        /// Its launch is to be timed if that has at least this many tasks. The reply is in the next two.
        std::uint32_t timed_from = untimed;
        std::uint32_t timed_tasks = 0;
        float seconds = 0;
        HeldError thrown = nullptr; ///< By its native function.
    };

    /// Why some bytes are uploaded.
    struct Supply {
        const Task* task;
        std::uintptr_t begin;
        std::size_t width; ///< Of the first row.
        std::uint64_t bytes;
        std::uint32_t argument; ///< From 1. A bundle has 0 for all its ranges.
        bool is_inout;
        bool is_lent;
    };

    /// Where a stage ends in each array. It begins where the one before it ends.
    struct Stage {
        std::size_t uploads = 0;
        std::size_t fills = 0;
        std::size_t moves = 0;
        std::size_t entries = 0;
        std::size_t downloads = 0;

        friend bool operator==(const Stage&, const Stage&) = default;
    };

    std::uint16_t device = 0;
    std::uint64_t number = 0; ///< Counts a device's lists from 1.
    /// Changes after a fault. A list of the era that faulted counts on data that may not be there, and must not run.
    std::uint64_t era = 0;
    bool is_traced = false;   ///< It then has `supplies`, and the scheduler reads its tasks' names and marks.
    bool has_natives = false; ///< Core then wants to hear when it has been enqueued.
    /// It ends with an urgent native function that a host task waits for.
    bool holds_up_host = false;
    /// If not zero, it has one task, and the device has no other list.
    Clock::duration timeout{};
    std::vector<Inspection*> inspections; ///< To be begun before anything is packed.

    /// Downloads of bytes that completed lists have left, which wait for nothing and so come before every stage.
    std::vector<Transfer> early_downloads;
    std::vector<Stage> stages;
    std::vector<Transfer> uploads;
    std::vector<Fill> fills;
    std::vector<Move> moves;
    std::vector<Entry> entries;
    std::vector<Transfer> downloads;
    std::vector<Operand> operands;
    std::vector<std::byte> rows;
    std::vector<Supply> supplies;
    std::vector<std::shared_ptr<const Routine>> routines;

    // The reply.
    std::exception_ptr error;
    bool has_expired = false; ///< Its kernel is still running, and the device will take no more lists.
    std::uint64_t launches = 0;
    float seconds = 0; ///< For which it was the oldest list on the device.

    // For Core only, and the trace.
    std::vector<Task*> tasks;  ///< In the order of the entries.
    bool has_uncalled = false; ///< Some of its native functions.
    bool pins_peers = false;   ///< Some of its pins are other devices' copies.
    std::vector<Copy*> pins;
    std::vector<Task*> waiters; ///< Tasks that need its copies.

    [[nodiscard]] Stage end() const {
        return {uploads.size(), fills.size(), moves.size(), entries.size(), downloads.size()};
    }

    /// Empties it and keeps the arrays' capacity.
    void clear() {
        early_downloads.clear();
        stages.clear();
        uploads.clear();
        fills.clear();
        moves.clear();
        entries.clear();
        downloads.clear();
        operands.clear();
        rows.clear();
        supplies.clear();
        routines.clear();
        error = nullptr;
        launches = 0;
        has_natives = holds_up_host = has_expired = pins_peers = false;
        timeout = {};
        inspections.clear();
        tasks.clear();
        pins.clear();
        waiters.clear();
    }
};

} // namespace ceria::detail
