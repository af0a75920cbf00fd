#pragma once

#include "graph/Region.h"
#include "support/Interval.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail::trace {

/// Counts a manager's tasks from 1, in spawn order.
using TaskId = std::uint64_t;
/// A row of the timeline. A thread's has the number that the kernel gave it.
using Track = std::uint32_t;

/// No thread has a number this high.
inline constexpr Track first_made_up_track = 5'000'000;
inline constexpr Track spawn_track = first_made_up_track;

/// The rows of one device.
enum class Row : std::uint8_t { uploads, kernels, downloads, slot_0, slot_1, memory };

/// What threads have recorded and the writer has yet to turn into text. Whatever can happen once a task is a small
/// plain record, so that a thread with work to do formats nothing.
struct Batch {
    /// A part of `text`.
    struct Text {
        std::uint32_t offset = 0;
        std::uint32_t size = 0;
    };

    /// A command or a callable, at the place of one `create_task`. Sites are numbered in the order in which they come.
    struct Site {
        std::string command;
        std::string place;
    };

    /// What a task is called: its own name if it has one, else its site's command.
    struct Label {
        std::uint32_t site = 0;
        Text name;
    };

    enum class Use : std::uint8_t { read, reduce, commute, update, write };

    struct Touch {
        Region region;
        Use use;
        std::uint32_t argument; ///< From 1.
    };

    /// It takes its share of `touches` and of `awaited` in turn. Its id follows that of the spawn before it.
    struct Spawn {
        Clock::time_point time;
        TaskId parent;
        Label label;
        std::uint32_t touches;
        std::uint32_t awaited;
    };

    /// One thread's part in a task.
    struct Run {
        enum class Kind : std::uint8_t { cpu, io, post };

        Interval time;
        TaskId task;
        std::uint64_t bytes;
        Label label;
        Track thread;
        Kind kind;
    };

    /// What a device did for one step of a plan. A launch takes its share of `launched` in turn. A `fold` is a launch
    /// of any kernel of Ceria's own, whose name is in the label.
    struct Command {
        enum class Kind : std::uint8_t { upload, download, kernel, fold, move, fill };

        Interval time;
        std::uint64_t list = 0;
        std::uint64_t bytes = 0;
        Label label = {};
        Text why_not_fused = {};
        std::uint64_t items = 0; ///< The work items of a launch, where they are known.
        std::uint32_t tasks = 0;
        std::uint16_t device = 0;
        std::uint8_t slot = 0;
        Kind kind = Kind::kernel;
    };

    /// The time for which a list held a slot.
    struct List {
        Interval time;
        std::uint64_t number;
        std::uint32_t tasks;
        std::uint16_t device;
        std::uint8_t slot;
    };

    /// What one list uploaded for one argument of one site's tasks.
    struct Supply {
        Clock::time_point time;
        std::uint64_t list = 0;
        std::uint64_t bytes = 0;
        std::uint64_t repeated = 0; ///< Among those, lent bytes that seem to have crossed the bus as they are before.
        Label label;
        std::uint32_t argument = 0; ///< From 1. A replay has 0 for all its ranges.
        std::uint16_t device = 0;
        bool is_inout = false;
    };

    /// An argument of one site's tasks, for which a device did something beside their kernel.
    struct Owner {
        /// A tile is one with gaps that the kernel gets packed. An `overlap` is an input that is copied since it
        /// shares bytes with an output. Any other range is `lent`, or part of a `buffer`.
        enum class Range : std::uint8_t { buffer, lent, tile, lent_tile, reduction, overlap };

        TaskId task = 0; ///< One of them. 0 if no task of the list is the cause.
        std::uint32_t site = UINT32_MAX;
        std::uint32_t argument = 0; ///< From 1. 0 if it is not known.
        Range range = Range::buffer;

        [[nodiscard]] bool is_tile() const { return range == Range::tile || range == Range::lent_tile; }
        /// Whether the kernel gets memory that only stands in for the range.
        [[nodiscard]] bool has_stand_in() const {
            return is_tile() || range == Range::reduction || range == Range::overlap;
        }
    };

    /// The work of one kind that an owner caused in one list.
    struct Cause {
        enum class Work : std::uint8_t {
            upload,
            download,
            move,
            fill,
            table,     ///< An upload of the rows of fused or merged launches.
            repack,    ///< A copy that a device which works in place makes as part of a launch.
            launch,    ///< Of the kernel of Ceria's own that `detail` names.
            host_fold, ///< `detail` says why the device did not fold.
            value,     ///< The by-value parameter that `detail` names got bytes that were downloaded at `time`.
        };

        Clock::time_point time;
        std::uint64_t list = 0;
        std::uint16_t device = 0;
        Work work = Work::upload;
        Owner owner = {};
        Text detail = {};
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        Clock::duration took{};
    };

    /// The state of the CPU workers, or of one device.
    struct Sample {
        static constexpr std::int32_t host = -1;

        struct Levels {
            std::uint64_t ready = 0;
            std::uint64_t memory = 0;
            std::uint64_t evictions = 0; ///< So far.

            friend bool operator==(const Levels&, const Levels&) = default;
        };

        Clock::time_point time;
        Levels levels;
        std::int32_t device = host;
    };

    struct Wait {
        static constexpr std::uint32_t no_site = UINT32_MAX;

        Interval time;
        const char* name;
        Track thread;
        std::uint32_t site; ///< Of the last spawn, since a wait does not know its own place.
    };

    /// Anything else on a thread's track: a span, or an instant if it ends as it starts.
    struct Note {
        Interval time;
        Track thread;
        const char* category;
        std::string name;
        std::string arguments; ///< A JSON object.
    };

    struct ThreadName {
        Track thread;
        std::string name;
    };

    std::vector<Site> sites;
    std::vector<Spawn> spawns;
    std::vector<Touch> touches;
    std::vector<TaskId> awaited;
    std::vector<Run> runs;
    std::vector<Command> commands;
    std::vector<TaskId> launched;
    std::vector<List> lists;
    std::vector<Supply> supplies;
    std::vector<Cause> causes;
    std::vector<Sample> samples;
    std::vector<Wait> waits;
    std::vector<Note> notes;
    std::vector<ThreadName> thread_names;
    std::string text;

    Text keep(std::string_view part) {
        const Text kept{static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(part.size())};
        if (!part.empty()) text += part;
        return kept;
    }
    [[nodiscard]] std::string_view operator[](Text part) const { return {text.data() + part.offset, part.size}; }

    /// Empties it and keeps the arrays' capacity.
    void clear() {
        const auto clear_all = [](auto&... parts) { (parts.clear(), ...); };
        clear_all(sites, spawns, touches, awaited, runs, commands, launched, lists, supplies, causes, samples, waits,
                  notes, thread_names, text);
    }
};

} // namespace ceria::detail::trace
