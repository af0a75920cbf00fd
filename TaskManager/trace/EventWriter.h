#pragma once

#include "trace/Arrows.h"
#include "trace/Batch.h"
#include "trace/Counter.h"
#include "trace/Dependencies.h"
#include "trace/TraceFile.h"

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail::trace {

/// Turns one manager's batches into events of Chrome's trace format, where the manager is a process.
class EventWriter {
public:
    /// Throws as `TraceFile::Lease` does.
    explicit EventWriter(const std::filesystem::path& path);

    /// A task's spawn must come no later than anything else about it.
    void write(const Batch& batch);
    /// Adds the arrows that are now known, and sends all to the file.
    void end_round();

private:
    /// As JSON strings.
    struct Site {
        std::string command;
        std::string place;
    };

    void write_spawns(const Batch& batch);
    void write_run(const Batch& batch, const Batch::Run& run);
    void write_command(const Batch& batch, const Batch::Command& command, std::span<const TaskId> tasks);
    void write_list(const Batch::List& list);
    void write_supply(const Batch& batch, const Batch::Supply& supply);
    void write_cause(const Batch& batch, const Batch::Cause& cause);
    void write_wait(const Batch::Wait& wait);
    void write_note(const Batch::Note& note);
    void write_levels(const std::optional<Counter::Change>& change);

    void start_event(std::string_view category, std::string_view json_name, Track track, Interval time);
    void add_time(std::string_view key, Clock::duration time);
    void add_ids(std::span<const TaskId> tasks);
    void send();
    std::string_view name_of(const Batch& batch, const Batch::Label& label);

    void name_track(Track track, std::string_view name);
    Track thread_track(Track thread, std::string_view role = {});
    Track device_track(std::uint16_t device, Row row, unsigned lane = 0);
    Track find_room(std::uint16_t device, Row row, Interval& time);

    TraceFile::Lease file_;
    fmt::memory_buffer text_;
    std::vector<Site> sites_;
    std::string name_;
    fmt::memory_buffer updates_;   ///< Of the spawn event that is being written.
    std::map<Track, bool> tracks_; ///< Those that have a name, and whether it says what they do.
    std::map<Track, Clock::time_point> busy_until_;
    std::map<std::int32_t, Counter> counters_;
    TaskId next_task_ = 1;
    Dependencies dependencies_;
    Arrows arrows_;
};

} // namespace ceria::detail::trace
