#include "gpu/DeviceTrace.h"

#include "gpu/Fusion.h"
#include "trace/FileFormat.h"
#include "trace/Tracer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

namespace ceria::detail {

using namespace trace;

namespace {

/// A trace has few tracks for spans that overlap, so a level's further kernels share the last span.
constexpr std::size_t most_spans_a_level = 8;

/// From the first start to the last end, if the device knows them all.
std::optional<Interval> read(std::span<const std::unique_ptr<Stopwatch>> stopwatches) {
    std::optional<Interval> whole;
    for (const std::unique_ptr<Stopwatch>& stopwatch : stopwatches) {
        const std::optional<Interval> part = stopwatch->read();
        if (!part) return std::nullopt;
        whole = whole ? Interval{std::min(whole->start, part->start), std::max(whole->end, part->end)} : part;
    }
    return whole;
}

std::uint64_t items_in(const command::Launch& launch, std::uint32_t step) {
    if (launch.launches() > 1) return launch.shape_of(step).items();
    std::uint64_t items = launch.is_mixed() ? 0 : launch.shape.items() * launch.tasks;
    for (const LaunchShape& shape : launch.shapes) items += shape.items();
    return items;
}

} // namespace

void DeviceTrace::loaded(std::size_t slot, const TaskList& list) {
    slots_[slot].loaded = Clock::now();
    cause_finder_.begin(list, slots_[slot].findings);
    std::vector<Supply>& totals = slots_[slot].supplies;
    for (const TaskList::Supply& supply : list.supplies) {
        if (!supply.task->has(Task::traced)) continue;
        auto total = std::find_if(totals.rbegin(), totals.rend(), [&](const Supply& other) {
            return other.first->argument == supply.argument && other.first->is_inout == supply.is_inout &&
                   other.first->task->trace.site == supply.task->trace.site;
        });
        Supply& sum = total == totals.rend() ? totals.emplace_back(Supply{&supply, 0, 0, {}}) : *total;
        sum.bytes += supply.bytes;
        if (!supply.is_lent) continue;
        sum.lent_bytes += supply.bytes;
        fingerprints_.sample(supply.begin, supply.width, sum.tally);
    }
}

void DeviceTrace::begin_step(std::size_t slot) {
    step_began_ = Clock::now();
    device_.time_into(&slots_[slot].stopwatches);
}

void DeviceTrace::end_step(std::size_t slot, CommandIndex command, std::size_t step) {
    device_.time_into(nullptr);
    slots_[slot].steps.push_back({command, step, {step_began_, Clock::now()}, slots_[slot].stopwatches.size()});
}

void DeviceTrace::fetch_times(std::size_t slot, const command::Merged& merged, std::uint32_t table_arena, Queue queue) {
    InFlight& flight = slots_[slot];
    if (flight.counters_used == flight.counters.size()) flight.counters.emplace_back();
    Counters& counters = flight.counters[flight.steps.back().counters = flight.counters_used++];
    const std::size_t bytes = merged.members.size() * sizeof(merged::Counter);
    if (counters.bytes < bytes) counters = {device_.allocate_pinned(std::bit_ceil(bytes)), std::bit_ceil(bytes)};
    const DeviceAddress from{table_arena, merged.launch.options.table_offset + merged.counters_at};
    std::memset(counters.block->data(), 0, bytes);
    device_.download(queue, counters.block->data(), from, {bytes}, nullptr);
}

void DeviceTrace::completed(const TaskList& list) {
    cause_finder_.note_downloads(list);
    list.graph.for_each<command::Download>([&](const command::Download& download) {
        for (const Transfer& transfer : download.transfers) {
            Fingerprints::Tally ignored;
            fingerprints_.sample(address_of(transfer.host), transfer.width(), ignored);
        }
    });
}

void DeviceTrace::unloading(std::size_t slot, const TaskList& list) {
    // A step that threw did not end.
    device_.time_into(nullptr);
    InFlight& flight = slots_[slot];
    const Clock::time_point now = Clock::now();
    times_.clear();
    std::size_t first = 0;
    for (const Step& step : flight.steps) {
        const auto own = std::span(flight.stopwatches).subspan(first, step.stopwatches - first);
        first = step.stopwatches;
        // The host did a step that has no command. One with no times has failed, or has not ended.
        const Interval time = own.empty() ? step.enqueued : read(own).value_or(Interval{step.enqueued.start, now});
        times_.push_back(
            {std::clamp(time.start, step.enqueued.start, now), std::clamp(time.end, step.enqueued.start, now)});
    }
    tasks_of_.assign(list.graph.commands.size(), {});
    for (const TaskList::Member& member : list.members)
        tasks_of_[list.graph.doer_of(member.command)].push_back(member.task);
    in_level_.clear();
    for (std::size_t i = 0; i < times_.size(); ++i)
        cause_finder_.add(list.graph, flight.steps[i].command, flight.steps[i].step, times_[i], flight.findings);

    const auto index = static_cast<std::uint8_t>(slot);
    stream_.add([&](Batch& batch) {
        const std::size_t text_before = batch.text.size();
        for (std::size_t i = 0; i < times_.size(); ++i) {
            Batch::Command record{.time = times_[i], .list = list.number, .device = list.device, .slot = index};
            const Step& step = flight.steps[i];
            if (std::holds_alternative<command::Merged>(list.graph[step.command].work)) {
                add_spans(list, step, flight.counters[step.counters], record, batch);
                continue;
            }
            describe(list, step, batch, record);
            batch.commands.push_back(record);
        }
        for (const Supply& sum : flight.supplies) {
            const std::uint64_t repeated =
                sum.tally.samples == 0 ? 0 : sum.lent_bytes * sum.tally.unchanged / sum.tally.samples;
            batch.supplies.push_back({flight.loaded, list.number, sum.bytes, repeated,
                                      Tracer::label_of(*sum.first->task, batch), sum.first->argument, list.device,
                                      sum.first->is_inout});
        }
        const std::size_t causes = cause_finder_.finish(list, flight.loaded, flight.findings, batch);
        batch.lists.push_back(
            {{flight.loaded, now}, list.number, static_cast<std::uint32_t>(list.members.size()), list.device, index});
        return sizeof(Batch::List) + times_.size() * sizeof(Batch::Command) + list.members.size() * sizeof(TaskId) +
               flight.supplies.size() * sizeof(Batch::Supply) + causes * sizeof(Batch::Cause) + batch.text.size() -
               text_before;
    });
    flight.steps.clear();
    flight.counters_used = 0;
    flight.stopwatches.clear();
    flight.supplies.clear();
}

void DeviceTrace::describe(const TaskList& list, const Step& step, Batch& batch, Batch::Command& record) {
    using Kind = Batch::Command::Kind;
    const Command& command = list.graph[step.command];
    const auto set = [&](Kind kind, std::uint64_t bytes) {
        record.kind = kind;
        record.bytes = bytes;
    };
    if (const auto* upload = std::get_if<command::Upload>(&command.work))
        return set(Kind::upload, upload->pieces[step.step].bytes);
    if (const auto* download = std::get_if<command::Download>(&command.work))
        return set(Kind::download, download->pieces[step.step].bytes);
    if (const auto* fill = std::get_if<command::Fill>(&command.work))
        return set(Kind::fill, fill->runs[step.step].bytes);
    if (const auto* move = std::get_if<command::Move>(&command.work))
        return set(Kind::move, move->runs[step.step].rect.bytes());

    std::span<const Task* const> tasks = tasks_of_[step.command];
    const auto* const launch = std::get_if<command::Launch>(&command.work);
    if (launch != nullptr) record.items = items_in(*launch, static_cast<std::uint32_t>(step.step));
    if (tasks.empty()) {
        if (launch != nullptr) record.label.name = batch.keep(launch->kernel->signature.name);
        return set(Kind::fold, 0);
    }
    // With `fuse` off, each step is one of the command's tasks.
    if (command.steps() > 1) tasks = tasks.subspan(step.step, 1);
    add_tasks(tasks, batch, record);
    record.why_not_fused = batch.keep(why_apart(command));
}

void DeviceTrace::add_tasks(std::span<const Task* const> tasks, Batch& batch, Batch::Command& record) {
    for (const Task* task : tasks) {
        if (record.tasks++ == 0) record.label = Tracer::label_of(*task, batch);
        batch.launched.push_back(task->trace.id);
        record.bytes += task->trace.bytes;
    }
}

/// A merged launch gives a span to each kernel of each level, with the times that its work-groups read from the card's
/// clock. Where they left none, as after a fault, it has those of the whole launch.
void DeviceTrace::add_spans(const TaskList& list, const Step& step, const Counters& counters,
                            const Batch::Command& whole, Batch& batch) {
    struct Span {
        const Kernel* kernel;
        std::uint64_t start = UINT64_MAX;
        std::uint64_t end = 0;
        std::vector<CommandIndex> members = {};
    };
    const std::vector<CommandIndex>& members = std::get<command::Merged>(list.graph[step.command].work).members;
    std::map<std::uint32_t, std::vector<Span>> levels;
    std::uint64_t origin = UINT64_MAX;
    for (std::size_t i = 0; i < members.size(); ++i) {
        const Command& member = list.graph[members[i]];
        const Kernel* const kernel = std::get<command::Launch>(member.work).kernel;
        std::vector<Span>& spans = levels[member.level];
        const auto own = std::ranges::find(spans, kernel, &Span::kernel);
        Span& span = own != spans.end()                   ? *own
                     : spans.size() == most_spans_a_level ? spans.back()
                                                          : spans.emplace_back(Span{kernel});
        merged::Counter counter;
        if (counters.bytes > i * sizeof counter)
            std::memcpy(&counter, counters.block->data() + i * sizeof counter, sizeof counter);
        span.start = std::min(span.start, ~counter.inverted_start);
        span.end = std::max(span.end, counter.end);
        span.members.push_back(members[i]);
        origin = std::min(origin, span.start);
    }
    const auto on_host = [&](std::uint64_t time) {
        const auto length =
            static_cast<std::uint64_t>(std::chrono::nanoseconds(whole.time.end - whole.time.start).count());
        return whole.time.start + std::chrono::nanoseconds(std::min(time - origin, length));
    };
    for (const auto& [level, spans] : levels) {
        for (const Span& span : spans) {
            Batch::Command record = whole;
            if (span.start <= span.end) record.time = {on_host(span.start), on_host(span.end)};
            for (const CommandIndex member : span.members) add_tasks(tasks_of_[member], batch, record);
            if (record.tasks == 0) {
                record.kind = Batch::Command::Kind::fold;
                record.label.name = batch.keep(span.kernel->signature.name);
            }
            batch.commands.push_back(record);
        }
    }
}

/// Why a launch did not join an earlier one of its kernel that it is independent of. Empty if there is none, or if the
/// cause is not the program's.
std::string_view DeviceTrace::why_apart(const Command& command) {
    const auto* const launch = std::get_if<command::Launch>(&command.work);
    if (launch == nullptr) return {};
    if (std::exchange(level_, command.level) != command.level) in_level_.clear();
    const auto earlier = std::ranges::find(in_level_, launch->kernel, &command::Launch::kernel);
    if (earlier != in_level_.end())
        return fuse_ ? why_not_fused(**earlier, *launch) : "the setting `fuse` (CERIA_FUSE) is off";
    in_level_.push_back(launch);
    return {};
}

} // namespace ceria::detail
