#include "gpu/DeviceTrace.h"

#include "gpu/Fusion.h"
#include "trace/Tracer.h"

#include <algorithm>
#include <optional>

namespace ceria::detail {

using namespace trace;

namespace {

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

} // namespace

void DeviceTrace::loaded(std::size_t slot, const TaskList& list) {
    slots_[slot].loaded = Clock::now();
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

void DeviceTrace::completed(const TaskList& list) {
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

    const auto index = static_cast<std::uint8_t>(slot);
    stream_.add([&](Batch& batch) {
        const std::size_t text_before = batch.text.size();
        for (std::size_t i = 0; i < times_.size(); ++i) {
            Batch::Command record{.time = times_[i], .list = list.number, .device = list.device, .slot = index};
            describe(list, flight.steps[i], batch, record);
            batch.commands.push_back(record);
        }
        for (const Supply& sum : flight.supplies) {
            const std::uint64_t repeated =
                sum.tally.samples == 0 ? 0 : sum.lent_bytes * sum.tally.unchanged / sum.tally.samples;
            batch.supplies.push_back({flight.loaded, list.number, sum.bytes, repeated,
                                      Tracer::label_of(*sum.first->task, batch), sum.first->argument, list.device,
                                      sum.first->is_inout});
        }
        batch.lists.push_back(
            {{flight.loaded, now}, list.number, static_cast<std::uint32_t>(list.members.size()), list.device, index});
        return sizeof(Batch::List) + times_.size() * sizeof(Batch::Command) + list.members.size() * sizeof(TaskId) +
               flight.supplies.size() * sizeof(Batch::Supply) + batch.text.size() - text_before;
    });
    flight.steps.clear();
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
    if (tasks.empty()) return set(Kind::fold, 0);
    // With `fuse` off, each step is one of the command's tasks.
    if (command.steps() > 1) tasks = tasks.subspan(step.step, 1);
    record.label = Tracer::label_of(*tasks.front(), batch);
    for (const Task* task : tasks) {
        batch.launched.push_back(task->trace.id);
        record.bytes += task->trace.bytes;
        ++record.tasks;
    }
    record.why_not_fused = batch.keep(why_apart(command));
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
