#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

/// The `ceria` command.
namespace tool {

/// Nanoseconds.
using Time = std::int64_t;
/// Counts a manager's tasks from 1. 0 is none.
using TaskId = std::uint32_t;
/// An index in `Trace::texts`, where equal texts have one. 0 is the empty text.
using Text = std::uint32_t;

struct Interval {
    Time start = 0;
    Time end = 0;

    [[nodiscard]] Time length() const { return end - start; }
    [[nodiscard]] bool meets(const Interval& other) const { return start <= other.end && other.start <= end; }
    /// Grows to cover the other. One of length zero covers nothing.
    void cover(const Interval& other) {
        if (other.length() == 0) return;
        *this = length() == 0 ? other : Interval{std::min(start, other.start), std::max(end, other.end)};
    }
};

/// A part of `Manager::ids`.
struct Ids {
    std::size_t first = 0;
    std::uint32_t count = 0;
};

enum class Outcome : std::uint8_t { succeeded, failed, skipped, cancelled };

struct Task {
    Time spawned = 0; ///< That of the first in a quick row of spawns stands for all.
    Interval ran;     ///< From the start of its first span to the end of its last.
    Ids predecessors;
    TaskId parent = 0;
    Text name = 0;
    Text command = 0;
    Text place = 0;
    Outcome outcome = Outcome::succeeded;
};

struct Span {
    enum class Kind : std::uint8_t {
        cpu,
        io,
        post,
        kernel,
        fold,
        move,
        fill,
        upload,
        download,
        list,
        wait,
        build,
        mark
    };

    Interval time;
    Time own = 0; ///< Its length, less that of the spans inside it.
    std::uint64_t bytes = 0;
    std::uint64_t items = 0; ///< The work items of a launch. 0 if the trace does not say.
    Ids tasks;
    Text name = 0;
    Text place = 0;
    Text why_not_fused = 0;
    std::uint32_t track = 0;
    std::uint16_t device = 0;
    Kind kind = Kind::cpu;

    [[nodiscard]] bool is_on_host() const { return kind <= Kind::post; }
    [[nodiscard]] bool is_copy() const { return kind == Kind::upload || kind == Kind::download; }
    /// Whether a worker did it, as opposed to waiting or preparing.
    [[nodiscard]] bool is_work() const { return kind <= Kind::download; }
    [[nodiscard]] bool is_on_device() const { return is_work() && !is_on_host(); }
};

/// What one list uploaded for one argument of some tasks.
struct Supply {
    std::uint64_t bytes = 0;
    std::uint64_t repeated = 0;
    Text name = 0;
    Text place = 0;
    std::uint32_t argument = 0;
    bool is_inout = false;
};

/// The work of one kind, beside their kernel, that an argument of some tasks caused in one list.
struct Cause {
    // The library's `Batch` describes these two.
    enum class Work : std::uint8_t { upload, download, move, fill, table, repack, launch, host_fold, value };
    enum class Range : std::uint8_t { buffer, lent, tile, lent_tile, reduction, overlap };

    Time when = 0;
    Time took = 0; ///< 0 if it is not known.
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    TaskId task = 0;            ///< One of them. 0 if no task of the list was the cause.
    std::uint32_t argument = 0; ///< From 1. 0 if it is not known.
    Text detail = 0;
    std::uint16_t device = 0;
    Work work = Work::upload;
    Range range = Range::buffer;
};

/// A task follows an earlier one from its place only because both have one range as `inout`. Their inputs differ.
struct Update {
    TaskId task = 0;
    TaskId earlier = 0;
    std::uint32_t argument = 0;
    std::uint32_t in_a_row = 0; ///< How many such tasks had then updated the range, with no other use between them.
};

struct DeviceUse {
    Text name = 0;
    std::uint64_t peak_memory = 0;
    std::uint64_t evictions = 0;
};

struct Failure {
    TaskId task = 0;
    Text message = 0;
};

struct Manager {
    Text name = 0;
    bool has_ended = false;
    bool lacks_edges = false; ///< Its tasks named more ranges than the trace could remember.
    std::map<std::uint32_t, Text> tracks;
    std::map<std::uint16_t, DeviceUse> devices;
    std::deque<Task> tasks;
    std::vector<Span> spans; ///< By their starts, and the longer first.
    std::vector<TaskId> ids;
    std::vector<Supply> supplies;
    std::vector<Cause> causes;
    std::vector<Update> updates; ///< By their tasks.
    std::vector<Failure> failures;
    Interval work; ///< From the first span that `is_work` to the last.

    [[nodiscard]] const Task& task(TaskId id) const { return tasks[id - 1]; }
    [[nodiscard]] std::span<const TaskId> operator[](Ids part) const { return {ids.data() + part.first, part.count}; }
};

/// One or more trace files, on one clock.
struct Trace {
    std::deque<std::string> texts{""};
    std::deque<Manager> managers;

    [[nodiscard]] const std::string& operator[](Text text) const { return texts[text]; }
    [[nodiscard]] Interval work() const {
        Interval all;
        for (const Manager& manager : managers) all.cover(manager.work);
        return all;
    }
};

} // namespace tool
