#include "gpu/DeviceTrace.h"

#include "gpu/Fusion.h"
#include "memory/Arenas.h"
#include "trace/FileFormat.h"
#include "trace/Tracer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <optional>

namespace ceria::detail {

using namespace trace;

namespace {

/// A trace has few tracks for spans that overlap, so a level's further kernels share the last span.
constexpr std::size_t most_spans_a_level = 8;

/// By-value parameters are small, and a step's results are few.
constexpr std::uint64_t largest_noted_download = 4 * KiB;
constexpr std::size_t most_noted_downloads = 4096;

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

Batch::Owner owner_for(const Task& task) {
    return task.has(Task::traced) ? Batch::Owner{task.trace.id, task.trace.site} : Batch::Owner();
}

Batch::Owner owner_for(const Task& task, std::size_t index) {
    using Range = Batch::Owner::Range;
    const Access& access = task.accesses[index];
    const bool is_lent = access.buffer() == nullptr;
    const Range range = access.mode == Mode::reduce ? Range::reduction
                        : access.is_copied()        ? Range::overlap
                        : access.is_packed()        ? (is_lent ? Range::lent_tile : Range::tile)
                        : is_lent                   ? Range::lent
                                                    : Range::buffer;
    return {task.trace.id, task.trace.site, static_cast<std::uint32_t>(index + 1), range};
}

/// The first argument of a task that the kernel gets a stand-in for, and that it writes or else reads.
std::optional<Batch::Owner> stand_in_of(const Task* task, bool is_written) {
    for (std::size_t i = 0; task != nullptr && task->has(Task::traced) && i < task->accesses.size(); ++i) {
        const Access& access = task->accesses[i];
        if (access.is_ordered() && (is_written ? access.writes : access.reads) && owner_for(*task, i).has_stand_in())
            return owner_for(*task, i);
    }
    return std::nullopt;
}

const Task* first_task_in(const Command& command) {
    const command::Invocation* const invocation = command.invocation();
    return invocation == nullptr ? nullptr : invocation->first_task;
}

/// Null unless the command launches a kernel of Ceria's own, such as a fold.
const command::Launch* own_launch_in(const Command& command) {
    const auto* const launch = std::get_if<command::Launch>(&command.work);
    return launch != nullptr && launch->first_task == nullptr ? launch : nullptr;
}

/// Where a row of a command has the range for a pointer parameter.
DeviceAddress address_in(const command::Invocation& invocation, std::uint32_t row, std::size_t parameter) {
    const Signature& signature = invocation.kernel->signature;
    const std::size_t at = std::size_t{row} * signature.row_size + signature.parameters[parameter].row_offset;
    std::uint64_t offset = 0;
    std::memcpy(&offset, &invocation.rows[at], sizeof offset);
    return {invocation.operands[parameter].address.arena(), offset};
}

/// The argument whose stand-in a row of one of Ceria's own launches is given, or null.
const Batch::Owner* served_by(const command::Launch& launch, std::uint32_t row, const ListCauses& causes) {
    for (std::size_t i = 0; i < launch.operands.size(); ++i) {
        if (launch.operands[i].bytes == 0) continue;
        if (const Batch::Owner* const owner = causes.stand_in_at(address_in(launch, row, i))) return owner;
    }
    return nullptr;
}

/// The task next to a command in the graph that it is most likely to serve. `follower` comes after it, or is null.
Batch::Owner neighbour_of(const CommandGraph& graph, const Command& command, const Task* follower) {
    const Task* neighbour = follower;
    for (const CommandIndex earlier : command.after) {
        const Task* const task = first_task_in(graph[earlier]);
        if (const std::optional<Batch::Owner> owner = stand_in_of(task, true)) return *owner;
        if (neighbour == nullptr) neighbour = task;
    }
    return stand_in_of(follower, false).value_or(neighbour == nullptr ? Batch::Owner() : owner_for(*neighbour));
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
    claim_ranges(list, slots_[slot]);
    trace_own_launches(list, slots_[slot]);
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

void DeviceTrace::claim_ranges(const TaskList& list, InFlight& flight) {
    std::vector<std::uint32_t> rows(list.graph.commands.size());
    for (const auto& [task, command] : list.members) {
        const std::uint32_t row = rows[command]++;
        if (!task->has(Task::traced)) continue;
        if (list.graph[command].invocation() != nullptr) {
            claim_ranges(*task, list.graph[command], row, flight);
        } else if (flight.replay.task == 0) {
            flight.replay = owner_for(*task);
        }
    }
    flight.causes.settle();
}

/// Also notes the work that has no command of its own in the list.
void DeviceTrace::claim_ranges(const Task& task, const Command& command, std::uint32_t row, InFlight& flight) {
    using Work = ListCauses::Work;
    const command::Invocation& invocation = *command.invocation();
    const Signature& signature = invocation.kernel->signature;
    const std::size_t count = std::min({task.accesses.size(), signature.parameters.size(), invocation.operands.size()});
    for (std::size_t i = 0; i < count; ++i) {
        const Access& access = task.accesses[i];
        const KernelParameter& parameter = signature.parameters[i];
        if (!access.is_range() || access.bytes == 0) continue;
        if (!parameter.takes_range()) {
            note_value(task, i, parameter.name, flight);
            continue;
        }
        if (access.twin != Access::no_twin) continue;
        const Operand& operand = invocation.operands[i];
        Batch::Owner owner = owner_for(task, i);
        // To a device that works in place, lent memory is as good as a Buffer.
        if (operand.address.arena() == 0 && owner.is_tile()) owner.range = Batch::Owner::Range::tile;
        const DeviceAddress begin = address_in(invocation, row, i);
        // The params are uploaded, though they order nothing.
        const bool reads = access.reads || !access.writes;
        flight.causes.claim({begin, begin + access.extent(), owner, command.level, reads, access.writes});
        if (operand.is_repacked) {
            flight.causes.add(Work::repack, {}, owner, access.bytes);
            if (access.writes) flight.causes.add(Work::repack, {}, owner, access.bytes);
        }
        if (access.is_reduction() && access.particulars->copies) {
            const bool is_for_operator = task.extras->folding.kernels.empty() && operand.address.arena() != 0;
            flight.causes.add(Work::host_fold, is_for_operator ? own_operator : "", owner, access.bytes);
        }
    }
}

/// Only the first task to get a download's bytes can have waited for it.
void DeviceTrace::note_value(const Task& task, std::size_t index, std::string_view parameter, InFlight& flight) {
    const std::uintptr_t begin = task.accesses[index].begin();
    auto download = downloaded_.upper_bound(begin);
    if (download == downloaded_.begin() || (--download)->second.end <= begin) return;
    flight.values.push_back({owner_for(task, index), parameter, download->second.time});
    downloaded_.erase(download);
}

void DeviceTrace::trace_own_launches(const TaskList& list, InFlight& flight) {
    const CommandGraph& graph = list.graph;
    if (std::ranges::none_of(graph.commands, own_launch_in)) return;
    std::vector<const Task*> followers(graph.commands.size());
    for (const Command& command : graph.commands) {
        for (const CommandIndex earlier : command.after) {
            if (followers[earlier] == nullptr) followers[earlier] = first_task_in(command);
        }
    }
    for (CommandIndex index = 0; index < graph.commands.size(); ++index) {
        const command::Launch* const launch = own_launch_in(graph[index]);
        for (std::uint32_t row = 0; launch != nullptr && row < launch->tasks; ++row) {
            const Batch::Owner* const known = served_by(*launch, row, flight.causes);
            Batch::Owner owner = known != nullptr ? *known : neighbour_of(graph, graph[index], followers[index]);
            flight.own_rows.emplace_back(index, owner);
            // It claims the bytes that the stand-in is for, which no task's row has. Later rows are taken to have
            // ranges as large as the first's.
            owner.range = Batch::Owner::Range::buffer;
            for (std::size_t i = 0; i < launch->operands.size(); ++i) {
                const Operand& operand = launch->operands[i];
                if (operand.bytes == 0) continue;
                const DeviceAddress begin = address_in(*launch, row, i);
                if (flight.causes.stand_in_at(begin) != nullptr) continue;
                flight.causes.claim({begin, begin + operand.bytes, owner, graph[index].level, true, operand.writes});
            }
        }
    }
    flight.causes.settle();
}

/// Puts each step but the tasks' own launches down to its causes. `times_` is filled in.
void DeviceTrace::add_causes(const TaskList& list, InFlight& flight) {
    using Work = ListCauses::Work;
    const CommandGraph& graph = list.graph;
    ListCauses& causes = flight.causes;
    std::multimap<CommandIndex, Batch::Owner> served;
    for (const auto& [index, owner] : flight.own_rows) served.emplace(graph.doer_of(index), owner);
    const auto is_table = [](const Piece& piece) { return piece.device.arena() < Arenas::first_arena; };

    for (std::size_t i = 0; i < times_.size(); ++i) {
        const Step& step = flight.steps[i];
        const Command& command = graph[step.command];
        const auto add = [&](Work work, std::uint64_t bytes, std::string_view detail = {}) {
            if (shares_.empty()) shares_.push_back({Batch::Owner(), 1});
            causes.add(work, detail, shares_, bytes, times_[i].end - times_[i].start);
        };
        // The rows of a rectangle have one owner.
        const auto share_piece = [&](const Owners& owners, const Piece& piece) {
            share_out(owners, piece.device, piece.bytes / piece.rows, flight);
        };
        shares_.clear();
        if (const auto* upload = std::get_if<command::Upload>(&command.work)) {
            const Piece& piece = upload->pieces[step.step];
            if (!is_table(piece)) share_piece(causes.readers(), piece);
            add(is_table(piece) ? Work::table : Work::upload, piece.bytes);
        } else if (const auto* download = std::get_if<command::Download>(&command.work)) {
            share_piece(causes.writers(), download->pieces[step.step]);
            add(Work::download, download->pieces[step.step].bytes);
        } else if (const auto* fill = std::get_if<command::Fill>(&command.work)) {
            share_out(causes.readers(), fill->runs[step.step].to, fill->runs[step.step].bytes, flight);
            add(Work::fill, fill->runs[step.step].bytes);
        } else if (const auto* move = std::get_if<command::Move>(&command.work)) {
            shares_.push_back({owner_of(move->runs[step.step], flight), 1});
            add(Work::move, move->runs[step.step].rect.bytes());
        } else if (const command::Launch* const launch = own_launch_in(command)) {
            auto [entry, end] = served.equal_range(step.command);
            // With `fuse` off, each step is one of its rows.
            if (command.steps() > 1) end = std::next(entry = std::next(entry, static_cast<std::ptrdiff_t>(step.step)));
            for (; entry != end; ++entry) shares_.push_back({entry->second, 1});
            add(Work::launch, 0, launch->kernel->signature.name);
        }
    }
    causes.update_tiles(tiles_);
}

/// Fills `shares_` with the owners of the bytes that a copy covers.
void DeviceTrace::share_out(const Owners& owners, DeviceAddress begin, std::uint64_t bytes, const InFlight& flight) {
    std::uint64_t owned = 0;
    owners.for_each(begin, begin + bytes, [&](const Batch::Owner& owner, std::uint64_t part) {
        shares_.push_back({owner, part});
        owned += part;
    });
    // A copy runs through the padding that aligns each range, and that is its owners' cost.
    if (bytes - owned > shares_.size() * 2 * widest_alignment) shares_.push_back({flight.replay, bytes - owned});
}

/// A move out of a packed tile is that tile's doing, though the task that needs the bytes may come lists later.
Batch::Owner DeviceTrace::owner_of(const command::Move::Run& move, const InFlight& flight) const {
    const Batch::Owner* const reader = flight.causes.readers().at(move.to);
    Batch::Owner owner = reader != nullptr ? *reader : flight.replay;
    if (move.peer != command::Move::Run::no_peer) {
        // The bytes would have had to come over whatever kind of range they are in.
        owner.range = Batch::Owner::Range::buffer;
        return owner;
    }
    const Batch::Owner* writer = flight.causes.writers().at(move.from);
    if (writer == nullptr) writer = tiles_.at(move.from);
    return !owner.is_tile() && writer != nullptr && writer->is_tile() ? *writer : owner;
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
    const Clock::time_point now = Clock::now();
    if (downloaded_.size() > most_noted_downloads) downloaded_.clear();
    list.graph.for_each<command::Download>([&](const command::Download& download) {
        for (const Transfer& transfer : download.transfers) {
            Fingerprints::Tally ignored;
            fingerprints_.sample(address_of(transfer.host), transfer.width(), ignored);
            if (transfer.bytes <= largest_noted_download)
                downloaded_[address_of(transfer.host)] = {address_of(transfer.host) + transfer.width(), now};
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
    add_causes(list, flight);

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
        const std::size_t causes =
            flight.causes.move_to(batch, {flight.loaded, list.number, list.device}) + flight.values.size();
        for (const Value& value : flight.values) {
            batch.causes.push_back({value.downloaded, list.number, list.device, Batch::Cause::Work::value, value.owner,
                                    batch.keep(value.parameter), 1});
        }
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
    flight.own_rows.clear();
    flight.replay = {};
    flight.values.clear();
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
