#include "Reader.h"

#include "Format.h"
#include "trace/FileFormat.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <tuple>
#include <unordered_map>

namespace tool {

namespace {

/// In the order of `Span::Kind`.
constexpr std::array<std::string_view, 13> span_categories{
    "cpu", "io", "post", "kernel", "fold", "move", "fill", "upload", "download", "list", "wait", "build", "mark"};

template <class Integer>
Integer whole(double number) {
    constexpr double most = std::min(static_cast<double>(std::numeric_limits<Integer>::max()), 0x1p53);
    return static_cast<Integer>(std::clamp(number, 0.0, most));
}

template <class Integer>
Integer argument(const Event& event, std::string_view key) {
    return whole<Integer>(event.number(key, true));
}

Time time_in(const Event& event, std::string_view key, bool is_argument = false) {
    return whole<Time>(event.number(key, is_argument) * 1000 + 0.5);
}

/// Takes from `text` what comes before the separator, and the separator.
std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    return part;
}

/// 0 if the text is no number.
template <class Integer>
Integer number_in(std::string_view digits) {
    Integer number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
}

/// Builds a trace from events. What a viewer alone needs, and what it does not know, it passes over.
class Builder {
public:
    explicit Builder(Trace& trace) : trace_(trace) {}

    void take(Source& source, const Event& event) {
        const std::string_view category = event.text("cat");
        if (category == "after") return;
        source_ = &source;
        const auto [entry, is_new] = source.managers.try_emplace(process_of(event), trace_.managers.size());
        Manager& manager = is_new ? trace_.managers.emplace_back() : trace_.managers[entry->second];

        if (const auto* kind = std::ranges::find(span_categories, category); kind != span_categories.end()) {
            add_span(manager, event, static_cast<Span::Kind>(kind - span_categories.begin()));
        } else if (category == "spawn") {
            add_tasks(manager, event);
        } else if (category == "argument") {
            manager.supplies.push_back({argument<std::uint64_t>(event, "bytes"),
                                        argument<std::uint64_t>(event, "repeated"), keep(event.text("name")),
                                        keep(event.text("place", true)), argument<std::uint32_t>(event, "argument"),
                                        event.text("mode", true) == "inout"});
        } else if (category == "cause") {
            add_cause(manager, event);
        } else if (category == "failure") {
            add_failure(manager, event);
        } else if (category == "device") {
            device_of(manager, event).name = keep(event.text("name"));
        } else if (category == "eviction") {
            device_of(manager, event).evictions += argument<std::uint64_t>(event, "copies");
        } else if (category == "forgotten") {
            manager.lacks_edges = true;
        } else if (category == "manager") {
            manager.has_ended = event.text("name") == "end";
        } else if (event.text("ph") == "C") {
            add_level(manager, event);
        } else if (event.text("name") == "process_name") {
            manager.name = keep(event.text("name", true));
        } else if (event.text("name") == "thread_name") {
            manager.tracks[whole<std::uint32_t>(event.number("tid"))] = keep(event.text("name", true));
        }
    }

private:
    [[noreturn]] void refuse(std::string_view cause) const {
        throw BadInput(fmt::format("{} is damaged: {}", printable(source_->file.string()), cause));
    }

    Text keep(std::string_view text) {
        if (text.empty()) return 0;
        if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
        const auto number = static_cast<Text>(trace_.texts.size());
        texts_.emplace(trace_.texts.emplace_back(text), number);
        return number;
    }

    static DeviceUse& device_of(Manager& manager, const Event& event) {
        return manager.devices[argument<std::uint16_t>(event, "device")];
    }

    TaskId known_task(const Manager& manager, std::uint64_t id) const {
        if (id == 0 || id > manager.tasks.size()) refuse(fmt::format("it names task {} before its spawn", id));
        return static_cast<TaskId>(id);
    }

    /// From text such as `3,7-9`.
    Ids add_ids(Manager& manager, std::string_view text) const {
        const auto task_in = [&](std::string_view digits) {
            return known_task(manager, number_in<std::uint64_t>(digits));
        };
        const std::size_t first = manager.ids.size();
        while (!text.empty()) {
            std::string_view run = take_until(text, ',');
            const TaskId low = task_in(take_until(run, '-'));
            const TaskId high = run.empty() ? low : task_in(run);
            for (TaskId id = low; id <= high; ++id) manager.ids.push_back(id);
        }
        return {first, static_cast<std::uint32_t>(manager.ids.size() - first)};
    }

    void add_tasks(Manager& manager, const Event& event) {
        const auto count = argument<std::size_t>(event, "tasks");
        if (argument<std::size_t>(event, "task") != manager.tasks.size() + 1 ||
            count > ceria::detail::trace::most_in_a_spawn) {
            refuse(fmt::format("the spawn of task {} is missing", manager.tasks.size() + 1));
        }
        Task task;
        task.spawned = time_in(event, "ts");
        task.name = keep(event.text("name"));
        task.command = event.text("command", true).empty() ? task.name : keep(event.text("command", true));
        task.place = keep(event.text("place", true));
        if (const auto parent = argument<std::uint64_t>(event, "parent")) task.parent = known_task(manager, parent);
        std::string_view after = event.text("after", true);
        for (std::size_t i = 0; i < count; ++i) {
            task.predecessors = add_ids(manager, take_until(after, ';'));
            manager.tasks.push_back(task);
        }
        add_updates(manager, event.text("updates", true));
    }

    /// From text such as `9,7,5,2;9,8,6,4`, which has the fields of each in their order.
    void add_updates(Manager& manager, std::string_view text) const {
        while (!text.empty()) {
            std::string_view fields = take_until(text, ';');
            const auto next = [&] { return number_in<std::uint32_t>(take_until(fields, ',')); };
            const Update update{known_task(manager, next()), known_task(manager, next()), next(), next()};
            if (update.earlier >= update.task ||
                (!manager.updates.empty() && update.task < manager.updates.back().task))
                refuse(fmt::format("the updates of task {} are out of order", update.task));
            manager.updates.push_back(update);
        }
    }

    void add_cause(Manager& manager, const Event& event) {
        using ceria::detail::trace::range_names;
        using ceria::detail::trace::work_names;
        const auto* const work = std::ranges::find(work_names, event.text("name"));
        if (work == work_names.end()) return;
        Cause cause;
        cause.work = static_cast<Cause::Work>(work - work_names.begin());
        if (const auto* range = std::ranges::find(range_names, event.text("range", true)); range != range_names.end())
            cause.range = static_cast<Cause::Range>(range - range_names.begin());
        cause.when = time_in(event, "ts");
        cause.took = time_in(event, "took", true);
        cause.count = argument<std::uint32_t>(event, "count");
        cause.bytes = argument<std::uint64_t>(event, "bytes");
        if (const auto task = argument<std::uint64_t>(event, "task")) cause.task = known_task(manager, task);
        cause.argument = argument<std::uint32_t>(event, "argument");
        cause.detail = keep(event.text("detail", true));
        cause.device = argument<std::uint16_t>(event, "device");
        manager.causes.push_back(cause);
    }

    void add_span(Manager& manager, const Event& event, Span::Kind kind) {
        Span span;
        span.kind = kind;
        span.time.start = time_in(event, "ts");
        span.own = time_in(event, "dur");
        span.time.end = span.time.start + span.own;
        span.track = whole<std::uint32_t>(event.number("tid"));
        span.name = keep(event.text("name"));
        span.place = keep(event.text("place", true));
        span.bytes = argument<std::uint64_t>(event, "bytes");
        if (span.is_on_host()) {
            span.tasks = {manager.ids.size(), 1};
            manager.ids.push_back(known_task(manager, argument<std::uint64_t>(event, "task")));
        } else if (span.is_on_device() || kind == Span::Kind::list) {
            span.device = argument<std::uint16_t>(event, "device");
            span.tasks = add_ids(manager, event.text("ids", true));
            span.items = argument<std::uint64_t>(event, "items");
            span.why_not_fused = keep(event.text("not_fused", true));
            device_of(manager, event);
        }
        manager.spans.push_back(span);
    }

    void add_failure(Manager& manager, const Event& event) {
        const TaskId id = known_task(manager, argument<std::uint64_t>(event, "task"));
        const std::string_view word = event.text("outcome", true);
        const Outcome outcome = word == "skipped"     ? Outcome::skipped
                                : word == "cancelled" ? Outcome::cancelled
                                                      : Outcome::failed;
        manager.tasks[id - 1].outcome = outcome;
        if (outcome == Outcome::failed) manager.failures.push_back({id, keep(event.text("error", true))});
    }

    /// A device's counters are named as in `gpu 0 memory`.
    static void add_level(Manager& manager, const Event& event) {
        std::string_view name = event.text("name");
        std::uint16_t device = 0;
        if (take_until(name, ' ') != "gpu" || !name.ends_with(" memory")) return;
        std::from_chars(name.data(), name.data() + name.size(), device);
        std::uint64_t& peak = manager.devices[device].peak_memory;
        peak = std::max(peak, argument<std::uint64_t>(event, "bytes"));
    }

    Trace& trace_;
    const Source* source_ = nullptr;
    std::unordered_map<std::string_view, Text> texts_;
};

/// Moves the spans to the common clock and puts them in order, and works out what follows from them.
void settle(Manager& manager, Time shift) {
    std::ranges::sort(manager.spans, {}, [](const Span& span) { return std::tuple(span.time.start, -span.time.end); });
    for (Task& task : manager.tasks) task.spawned += shift;
    for (Cause& cause : manager.causes) cause.when += shift;
    std::map<std::uint32_t, std::vector<Span*>> open;
    for (Span& span : manager.spans) {
        span.time = {span.time.start + shift, span.time.end + shift};
        std::vector<Span*>& outer = open[span.track];
        while (!outer.empty() && outer.back()->time.end < span.time.end) outer.pop_back();
        if (!outer.empty()) outer.back()->own -= span.time.length();
        outer.push_back(&span);

        if (span.is_work()) manager.work.cover(span.time);
        for (const TaskId id : manager[span.tasks]) manager.tasks[id - 1].ran.cover(span.time);
    }
}

} // namespace

std::uint32_t process_of(const Event& event) {
    return whole<std::uint32_t>(event.number("pid"));
}

Reading read_traces(std::span<const std::filesystem::path> files) {
    Reading reading;
    Builder builder(reading.trace);
    for (const std::filesystem::path& file : files) {
        Source& source = reading.sources.emplace_back();
        source.file = file;
        source.facts = read_events(file, [&](const Event& event) { builder.take(source, event); });
        reading.origin = &file == files.data() ? source.facts.origin : std::min(reading.origin, source.facts.origin);
    }
    for (Source& source : reading.sources) {
        source.shift = source.facts.origin - reading.origin;
        for (const auto& [process, index] : source.managers) settle(reading.trace.managers[index], source.shift);
    }
    return reading;
}

} // namespace tool
