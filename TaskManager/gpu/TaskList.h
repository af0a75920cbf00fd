#pragma once

#include "gpu/CommandGraph.h"
#include "gpu/Prefix.h"
#include "gpu/Straggler.h"
#include "graph/Receipt.h"
#include "memory/Copy.h"
#include "support/SpinLock.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <vector>

namespace ceria::detail {

class Inspection;
struct Task;

/// The most lists that a device may have been sent and not yet have answered.
inline constexpr std::size_t most_lists_sent = 4;
inline constexpr std::size_t full_list_tasks = 1024;
/// The launch of fewer small kernels costs more than they do.
inline constexpr std::size_t short_list_tasks = full_list_tasks / 8;

/// Tasks for one device, as a graph of commands with every decision about their memory made. Core fills it, and the
/// GpuScheduler runs it and hands it back with the answer filled in.
struct TaskList {
    struct Member {
        Task* task;
        CommandIndex command; ///< That has its row.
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

    /// Its share of the `Counters` of these names.
    struct Work {
        std::uint64_t launches = 0;
        std::uint64_t copies = 0;
        std::uint64_t bytes_uploaded = 0;
        std::uint64_t bytes_downloaded = 0;
        std::uint64_t bytes_copied = 0;
    };

    std::uint16_t device = 0;
    std::uint64_t number = 0; ///< Counts a device's lists from 1.
    /// Changes after a fault. A list of the era that faulted counts on data that may not be there, and must not run.
    std::uint64_t era = 0;
    bool is_traced = false;   ///< It then has `supplies`, and the scheduler reads its tasks' names and marks.
    bool has_natives = false; ///< Core then wants to hear when it has been enqueued.
    bool has_replays = false;
    bool has_timed_tasks = false; ///< Some of its commands may have a `timed_from`.
    bool is_urgent = false;       ///< All its tasks have a priority above 0.
    bool follows_tasks = false;   ///< Some of its tasks may follow others that have not ended.
    bool has_overtaken = false;   ///< Its launches did not wait for the list before it. The Planner sets this.
    /// If not zero, it has one task, and the device has no other list.
    Clock::duration timeout{};
    std::vector<Inspection*> inspections; ///< To be begun before anything is packed.
    CommandGraph graph;
    std::vector<Prefix> prefixes;
    std::vector<Straggler*> stragglers; ///< Their tasks are not among its members.
    std::vector<Supply> supplies;

    // For the `Lull`.
    float expected_seconds = 0;
    std::atomic<std::size_t> held_tasks{0};     ///< Of the next list, while Core holds that back to fill it.
    std::atomic<std::size_t> released_tasks{0}; ///< Core holds it back only if it has more.

    // The answer.
    std::exception_ptr error;
    bool has_expired = false; ///< Its kernel is still running, and the device takes no lists until that ends.
    Work work;                ///< Core counts the bytes, and the scheduler the commands.
    float seconds = 0;        ///< For which it was the oldest list on the device.
    float device_seconds = 0; ///< The part of those after it had been enqueued.

    // For Core only, and the trace.
    std::vector<Member> members;
    std::vector<Receipt> receipts; ///< For its other tasks.
    BufferCounts buffer_counts;    ///< That those held.
    bool has_uncalled = false;     ///< Some of its native functions.
    bool pins_peers = false;       ///< Some of its pins are other devices' copies.
    std::vector<Copy*> pins;
    std::vector<Task*> waiters; ///< Tasks that need its copies.

    [[nodiscard]] std::size_t tasks() const { return members.size() + receipts.size(); }

    /// Empties it and keeps the arrays' capacity.
    void clear() {
        graph.clear();
        prefixes.clear();
        stragglers.clear();
        supplies.clear();
        error = nullptr;
        work = {};
        has_natives = has_replays = has_timed_tasks = follows_tasks = has_expired = pins_peers = false;
        held_tasks = released_tasks = 0;
        timeout = {};
        inspections.clear();
        members.clear();
        receipts.clear();
        buffer_counts.clear();
        pins.clear();
        waiters.clear();
    }
};

} // namespace ceria::detail
