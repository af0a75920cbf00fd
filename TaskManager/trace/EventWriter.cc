#include "trace/EventWriter.h"

#include "support/Bytes.h"
#include "trace/FileFormat.h"
#include "trace/Json.h"

#include <fmt/compile.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace ceria::detail::trace {

namespace {

using namespace std::chrono_literals;
using Kind = Batch::Command::Kind;

constexpr std::size_t bytes_in_a_write = 256 * KiB;
constexpr Clock::duration longest_spawn_event = 200us;
/// A device's clock is matched to the host's no better than this.
constexpr Clock::duration clock_error = 20us;
/// An arrow belongs to the span that it touches, so it starts and ends this far inside.
constexpr Clock::duration inset = 2ns;
constexpr unsigned lanes_in_a_row = 10;

constexpr std::array<std::string_view, 6> row_names{"uploads", "kernels", "downloads", "slot 0", "slot 1", "memory"};
constexpr std::array<std::string_view, 6> command_names{"upload", "download", "kernel", "fold", "move", "fill"};

template <class Format, class... Arguments>
void print(fmt::memory_buffer& text, const Format& format, const Arguments&... arguments) {
    fmt::format_to(fmt::appender(text), format, arguments...);
}

Interval with_room_for_arrows(Interval time) {
    return {time.start, std::max(time.end, time.start + 2 * inset)};
}

} // namespace

EventWriter::EventWriter(const std::filesystem::path& path) : file_(path) {
    std::string name = program_invocation_short_name;
    if (const std::optional<unsigned> rank = launcher_rank()) name += fmt::format(", rank {}", *rank);
    if (file_.number() > 1) name += fmt::format(", manager {}", file_.number());
    text_.append(fmt::format(",\n"
                             R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                             file_.number(), json_string(name)));
    thread_track(spawn_track, "spawns");
}

void EventWriter::write(const Batch& batch) {
    for (const Batch::Site& site : batch.sites) sites_.push_back({json_string(site.command), json_string(site.place)});
    for (const Batch::ThreadName& thread : batch.thread_names) thread_track(thread.thread, thread.name);
    write_spawns(batch);
    for (const Batch::Run& run : batch.runs) write_run(batch, run);
    std::span<const TaskId> launched = batch.launched;
    for (const Batch::Command& command : batch.commands) {
        write_command(batch, command, launched.first(command.tasks));
        launched = launched.subspan(command.tasks);
    }
    for (const Batch::List& list : batch.lists) write_list(list);
    for (const Batch::Supply& supply : batch.supplies) write_supply(batch, supply);
    for (const Batch::Cause& cause : batch.causes) write_cause(batch, cause);
    for (const Batch::Sample& sample : batch.samples) write_levels(counters_[sample.device].add(sample));
    for (const Batch::Wait& wait : batch.waits) write_wait(wait);
    for (const Batch::Note& note : batch.notes) write_note(note);
}

void EventWriter::end_round() {
    const std::span<const Arrows::Arrow> arrows = arrows_.end_round();
    std::uint64_t id = file_->number_arrows(arrows.size());
    const auto write_end = [&](std::string_view phase, Track track, Clock::time_point time) {
        if (text_.size() >= bytes_in_a_write) send();
        print(text_,
              FMT_COMPILE(",\n"
                          R"({{"ph":{},"cat":"after","name":"after","id":{},"pid":{},"tid":{})"),
              phase, id, file_.number(), track);
        add_time("ts", time - file_->origin());
        text_.push_back('}');
    };
    for (const Arrows::Arrow& arrow : arrows) {
        write_end(R"("s")", arrow.from.track, arrow.from.time - inset);
        write_end(R"("f","bp":"e")", arrow.to.track, arrow.to.time + inset);
        ++id;
    }
    for (auto& [device, counter] : counters_) write_levels(counter.release());
    send();
}

/// Tasks that are spawned in a row from one site share an event.
void EventWriter::write_spawns(const Batch& batch) {
    std::span<const Batch::Touch> touches = batch.touches;
    std::span<const TaskId> awaited = batch.awaited;
    const bool had_forgotten = dependencies_.has_forgotten();
    for (auto spawn = batch.spawns.begin(); spawn != batch.spawns.end();) {
        const Batch::Spawn& first = *spawn;
        const auto differs = [&](const Batch::Spawn& other) {
            return other.label.site != first.label.site || batch[other.label.name] != batch[first.label.name] ||
                   other.parent != first.parent || other.time - first.time > longest_spawn_event;
        };
        const auto end =
            std::find_if(spawn, spawn + std::min<std::ptrdiff_t>(batch.spawns.end() - spawn, most_in_a_spawn), differs);

        const Site& site = sites_[first.label.site];
        start_event("spawn", name_of(batch, first.label), spawn_track, {first.time, first.time});
        print(text_, FMT_COMPILE(R"({{"task":{},"tasks":{},"place":{})"), next_task_, end - spawn, site.place);
        if (first.label.name.size != 0) print(text_, FMT_COMPILE(R"(,"command":{})"), site.command);
        if (first.parent != 0) print(text_, FMT_COMPILE(R"(,"parent":{})"), first.parent);
        text_.append(std::string_view(R"(,"after":")"));
        updates_.clear();
        for (; spawn != end; ++spawn) {
            const std::span<const TaskId> predecessors =
                dependencies_.add(next_task_++, spawn->parent, spawn->label.site, touches.first(spawn->touches),
                                  awaited.first(spawn->awaited));
            touches = touches.subspan(spawn->touches);
            awaited = awaited.subspan(spawn->awaited);
            arrows_.spawned(predecessors);
            if (&*spawn != &first) text_.push_back(';');
            add_ids(predecessors);
            for (const Dependencies::Update& update : dependencies_.updates()) {
                if (updates_.size() != 0) updates_.push_back(';');
                print(updates_, FMT_COMPILE("{},{},{},{}"), next_task_ - 1, update.earlier, update.argument,
                      update.in_a_row);
            }
        }
        if (updates_.size() != 0) {
            text_.append(std::string_view(R"(","updates":")"));
            text_.append(updates_);
        }
        text_.append(std::string_view("\"}}"));
    }
    if (dependencies_.has_forgotten() == had_forgotten) return;
    const Clock::time_point time = batch.spawns.back().time;
    write_note({{time, time}, spawn_track, "forgotten", "old ranges are forgotten", "{}"});
}

void EventWriter::write_run(const Batch& batch, const Batch::Run& run) {
    constexpr std::array<std::string_view, 3> categories{"cpu", "io", "post"};
    const Track track = thread_track(run.thread, run.kind == Batch::Run::Kind::io ? "I/O" : "");
    const Interval time = with_room_for_arrows(run.time);
    start_event(categories[static_cast<std::size_t>(run.kind)], name_of(batch, run.label), track, time);
    print(text_, FMT_COMPILE(R"({{"task":{},"place":{},"bytes":{}}}}})"), run.task, sites_[run.label.site].place,
          run.bytes);
    arrows_.ran({&run.task, 1}, track, time);
}

void EventWriter::write_command(const Batch& batch, const Batch::Command& command, std::span<const TaskId> tasks) {
    const Row row = command.kind == Kind::upload     ? Row::uploads
                    : command.kind == Kind::download ? Row::downloads
                                                     : Row::kernels;
    Interval time = command.time;
    const Track track = find_room(command.device, row, time);
    const std::string_view category = command_names[static_cast<std::size_t>(command.kind)];
    const bool has_name = !tasks.empty() || command.label.name.size != 0;
    start_event(category, has_name ? name_of(batch, command.label) : fmt::format("\"{}\"", category), track, time);
    print(text_, FMT_COMPILE(R"({{"device":{},"list":{},"slot":{},"bytes":{})"), command.device, command.list,
          unsigned{command.slot}, command.bytes);
    if (!tasks.empty()) {
        print(text_, FMT_COMPILE(R"(,"place":{},"tasks":{},"ids":")"), sites_[command.label.site].place, tasks.size());
        add_ids(tasks);
        text_.push_back('"');
        arrows_.ran(tasks, track, time);
    }
    if (command.items != 0) print(text_, FMT_COMPILE(R"(,"items":{})"), command.items);
    if (command.why_not_fused.size != 0) text_.append(R"(,"not_fused":)" + json_string(batch[command.why_not_fused]));
    text_.append(std::string_view("}}"));
}

void EventWriter::write_list(const Batch::List& list) {
    const Track track = device_track(list.device, list.slot == 0 ? Row::slot_0 : Row::slot_1);
    start_event("list", R"("list")", track, list.time);
    print(text_, FMT_COMPILE(R"({{"device":{},"list":{},"slot":{},"tasks":{}}}}})"), list.device, list.number,
          unsigned{list.slot}, list.tasks);
}

void EventWriter::write_supply(const Batch& batch, const Batch::Supply& supply) {
    const Track track = device_track(supply.device, Row::memory);
    start_event("argument", name_of(batch, supply.label), track, {supply.time, supply.time});
    print(text_,
          FMT_COMPILE(R"({{"device":{},"list":{},"place":{},"argument":{},"mode":"{}","bytes":{},"repeated":{}}}}})"),
          supply.device, supply.list, sites_[supply.label.site].place, supply.argument,
          std::string_view(supply.is_inout ? "inout" : "in"), supply.bytes, supply.repeated);
}

void EventWriter::write_cause(const Batch& batch, const Batch::Cause& cause) {
    const Batch::Owner& owner = cause.owner;
    start_event("cause", fmt::format("\"{}\"", work_names[static_cast<std::size_t>(cause.work)]),
                device_track(cause.device, Row::memory), {cause.time, cause.time});
    print(text_, FMT_COMPILE(R"({{"device":{},"list":{},"count":{},"bytes":{})"), cause.device, cause.list, cause.count,
          cause.bytes);
    if (cause.took != Clock::duration::zero()) add_time("took", cause.took);
    if (owner.task != 0) print(text_, FMT_COMPILE(R"(,"task":{},"place":{})"), owner.task, sites_[owner.site].place);
    if (owner.argument != 0) {
        print(text_, FMT_COMPILE(R"(,"argument":{},"range":"{}")"), owner.argument,
              range_names[static_cast<std::size_t>(owner.range)]);
    }
    if (cause.detail.size != 0) text_.append(R"(,"detail":)" + json_string(batch[cause.detail]));
    text_.append(std::string_view("}}"));
}

void EventWriter::write_wait(const Batch::Wait& wait) {
    start_event("wait", json_string(wait.name), thread_track(wait.thread), wait.time);
    print(text_, FMT_COMPILE(R"({{"place":{}}}}})"),
          wait.site == Batch::Wait::no_site ? R"("")" : sites_[wait.site].place);
}

void EventWriter::write_note(const Batch::Note& note) {
    const bool is_build = note.category == std::string_view("build");
    const Track track =
        thread_track(note.thread, is_build && note.thread != static_cast<Track>(getpid()) ? "builds" : "");
    start_event(note.category, json_string(note.name), track, note.time);
    text_.append(note.arguments);
    text_.push_back('}');
}

void EventWriter::write_levels(const std::optional<Counter::Change>& change) {
    if (!change) return;
    const Batch::Sample& sample = change->sample;
    const Batch::Sample::Levels& before = change->before;
    const auto write_level = [&](std::string_view name, std::string_view unit, std::uint64_t level) {
        const std::string owner = sample.device == Batch::Sample::host ? "CPU" : fmt::format("gpu {}", sample.device);
        print(text_,
              FMT_COMPILE(",\n"
                          R"({{"ph":"C","name":"{} {}","pid":{})"),
              owner, name, file_.number());
        add_time("ts", sample.time - file_->origin());
        print(text_, FMT_COMPILE(R"(,"args":{{"{}":{}}}}})"), unit, level);
    };
    if (sample.levels.ready != before.ready) write_level("ready", "tasks", sample.levels.ready);
    if (sample.levels.memory != before.memory) write_level("memory", "bytes", sample.levels.memory);
    if (sample.levels.evictions != before.evictions) {
        const Track track = device_track(static_cast<std::uint16_t>(sample.device), Row::memory);
        start_event("eviction", R"("evict")", track, {sample.time, sample.time});
        print(text_, FMT_COMPILE(R"({{"device":{},"copies":{}}}}})"), sample.device,
              sample.levels.evictions - before.evictions);
    }
}

/// Leaves it to the caller to add the object of arguments, and the closing brace.
void EventWriter::start_event(std::string_view category, std::string_view json_name, Track track, Interval time) {
    if (text_.size() >= bytes_in_a_write) send();
    const bool is_span = time.end > time.start;
    print(text_,
          FMT_COMPILE(",\n"
                      R"({{"ph":{},"cat":"{}","name":{},"pid":{},"tid":{})"),
          std::string_view(is_span ? R"("X")" : R"("i","s":"t")"), category, json_name, file_.number(), track);
    add_time("ts", time.start - file_->origin());
    if (is_span) add_time("dur", time.end - time.start);
    text_.append(std::string_view(R"(,"args":)"));
}

/// In microseconds.
void EventWriter::add_time(std::string_view key, Clock::duration time) {
    const std::int64_t nanoseconds = std::max<std::int64_t>(std::chrono::nanoseconds(time).count(), 0);
    const auto digit = [&](int unit) { return static_cast<char>('0' + nanoseconds / unit % 10); };
    print(text_, FMT_COMPILE(R"(,"{}":{}.{}{}{})"), key, nanoseconds / 1000, digit(100), digit(10), digit(1));
}

/// As in `3,7-9`.
void EventWriter::add_ids(std::span<const TaskId> tasks) {
    for (std::size_t first = 0, last = 0; first < tasks.size(); first = ++last) {
        while (last + 1 < tasks.size() && tasks[last + 1] == tasks[last] + 1) ++last;
        if (first != 0) text_.push_back(',');
        print(text_, FMT_COMPILE("{}"), tasks[first]);
        if (last != first) print(text_, FMT_COMPILE("-{}"), tasks[last]);
    }
}

void EventWriter::send() {
    file_->append({text_.data(), text_.size()});
    text_.clear();
}

/// The result lasts until the next call.
std::string_view EventWriter::name_of(const Batch& batch, const Batch::Label& label) {
    return label.name.size == 0 ? sites_[label.site].command : name_ = json_string(batch[label.name]);
}

void EventWriter::name_track(Track track, std::string_view name) {
    text_.append(fmt::format(",\n"
                             R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
                             file_.number(), track, json_string(name)));
}

/// A thread may be met before its role is known.
Track EventWriter::thread_track(Track thread, std::string_view role) {
    const auto [entry, is_new] = tracks_.try_emplace(thread, false);
    if (!role.empty() && !std::exchange(entry->second, true)) {
        name_track(thread, role);
    } else if (is_new) {
        name_track(thread, thread == static_cast<Track>(getpid()) ? "main thread" : "thread");
    }
    return thread;
}

Track EventWriter::device_track(std::uint16_t device, Row row, unsigned lane) {
    const auto index = static_cast<unsigned>(row);
    const Track track = first_made_up_track + 100 * (device + 1) + lanes_in_a_row * index + lane;
    if (tracks_.try_emplace(track, true).second) {
        name_track(track, fmt::format("gpu {} {}{}", device, row_names[index],
                                      lane == 0 ? "" : fmt::format(" ({})", lane + 1)));
    }
    return track;
}

/// The spans of a track may not overlap, but a list that copies little does so on the kernels' queue, beside another
/// list's copies. Such a span goes to a further track.
Track EventWriter::find_room(std::uint16_t device, Row row, Interval& time) {
    for (unsigned lane = 0;; ++lane) {
        const Track track = device_track(device, row, lane);
        Clock::time_point& busy_until = busy_until_[track];
        if (time.start + clock_error < busy_until && lane + 1 < lanes_in_a_row) continue;
        time = with_room_for_arrows({std::max(time.start, busy_until + inset), time.end});
        busy_until = time.end;
        return track;
    }
}

} // namespace ceria::detail::trace
