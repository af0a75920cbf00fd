#include "gpu/CauseFinder.h"

#include "graph/Task.h"
#include "memory/Arenas.h"
#include "trace/FileFormat.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace ceria::detail {

using namespace trace;

namespace {

/// By-value parameters are small, and a step's results are few.
constexpr std::uint64_t largest_noted_download = 4 * KiB;
constexpr std::size_t most_noted_downloads = 4096;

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

} // namespace

void CauseFinder::begin(const TaskList& list, Findings& found) {
    claim_ranges(list, found);
    trace_own_launches(list, found);
}

void CauseFinder::note_downloads(const TaskList& list) {
    const Clock::time_point now = Clock::now();
    if (downloaded_.size() > most_noted_downloads) downloaded_.clear();
    list.graph.for_each<command::Download>([&](const command::Download& download) {
        for (const Transfer& transfer : download.transfers) {
            if (transfer.bytes <= largest_noted_download)
                downloaded_[address_of(transfer.host)] = {address_of(transfer.host) + transfer.width(), now};
        }
    });
}

void CauseFinder::add(const CommandGraph& graph, CommandIndex index, std::size_t step, Interval time, Findings& found) {
    using Work = ListCauses::Work;
    const Command& command = graph[index];
    ListCauses& causes = found.causes;
    for (const auto& [own, owner] : found.own_rows) found.served.emplace(graph.doer_of(own), owner);
    found.own_rows.clear();
    const auto is_table = [](const Piece& piece) { return piece.device.arena() < Arenas::first_arena; };
    const auto add = [&](Work work, std::uint64_t bytes, std::string_view detail = {}) {
        if (shares_.empty()) shares_.push_back({Batch::Owner(), 1});
        causes.add(work, detail, shares_, bytes, time.end - time.start);
    };
    // The rows of a rectangle have one owner.
    const auto share_piece = [&](const Owners& owners, const Piece& piece) {
        share_out(owners, piece.device, piece.bytes / piece.rows, found);
    };
    shares_.clear();
    if (const auto* upload = std::get_if<command::Upload>(&command.work)) {
        const Piece& piece = upload->pieces[step];
        if (!is_table(piece)) share_piece(causes.readers(), piece);
        add(is_table(piece) ? Work::table : Work::upload, piece.bytes);
    } else if (const auto* download = std::get_if<command::Download>(&command.work)) {
        share_piece(causes.writers(), download->pieces[step]);
        add(Work::download, download->pieces[step].bytes);
    } else if (const auto* fill = std::get_if<command::Fill>(&command.work)) {
        share_out(causes.readers(), fill->runs[step].to, fill->runs[step].bytes, found);
        add(Work::fill, fill->runs[step].bytes);
    } else if (const auto* move = std::get_if<command::Move>(&command.work)) {
        shares_.push_back({owner_of(move->runs[step], found), 1});
        add(Work::move, move->runs[step].rect.bytes());
    } else if (const command::Launch* const launch = own_launch_in(command)) {
        auto [entry, end] = found.served.equal_range(index);
        // With `fuse` off, each step is one of its rows.
        if (command.steps() > 1) end = std::next(entry = std::next(entry, static_cast<std::ptrdiff_t>(step)));
        for (; entry != end; ++entry) shares_.push_back({entry->second, 1});
        add(Work::launch, 0, launch->kernel->signature.name);
    }
}

std::size_t CauseFinder::finish(const TaskList& list, Clock::time_point loaded, Findings& found, Batch& batch) {
    found.causes.update_tiles(tiles_);
    const std::size_t causes = found.causes.move_to(batch, {loaded, list.number, list.device}) + found.values.size();
    for (const Value& value : found.values) {
        batch.causes.push_back({value.downloaded, list.number, list.device, Batch::Cause::Work::value, value.owner,
                                batch.keep(value.parameter), 1});
    }
    found.own_rows.clear();
    found.served.clear();
    found.replay = {};
    found.values.clear();
    return causes;
}

void CauseFinder::claim_ranges(const TaskList& list, Findings& found) {
    std::vector<std::uint32_t> rows(list.graph.commands.size());
    for (const auto& [task, command] : list.members) {
        const std::uint32_t row = rows[command]++;
        if (!task->has(Task::traced)) continue;
        if (list.graph[command].invocation() != nullptr) {
            claim_ranges(*task, list.graph[command], row, found);
        } else if (found.replay.task == 0) {
            found.replay = owner_for(*task);
        }
    }
    found.causes.settle();
}

/// Also notes the work that has no command of its own in the list.
void CauseFinder::claim_ranges(const Task& task, const Command& command, std::uint32_t row, Findings& found) {
    using Work = ListCauses::Work;
    const command::Invocation& invocation = *command.invocation();
    const Signature& signature = invocation.kernel->signature;
    const std::size_t count = std::min({task.accesses.size(), signature.parameters.size(), invocation.operands.size()});
    for (std::size_t i = 0; i < count; ++i) {
        const Access& access = task.accesses[i];
        const KernelParameter& parameter = signature.parameters[i];
        if (!access.is_range() || access.bytes == 0) continue;
        if (!parameter.takes_range()) {
            note_value(task, i, parameter.name, found);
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
        found.causes.claim({begin, begin + access.extent(), owner, command.level, reads, access.writes});
        if (operand.is_repacked) {
            found.causes.add(Work::repack, {}, owner, access.bytes);
            if (access.writes) found.causes.add(Work::repack, {}, owner, access.bytes);
        }
        if (access.is_reduction() && access.particulars->copies) {
            const bool is_for_operator = task.extras->folding.kernels.empty() && operand.address.arena() != 0;
            found.causes.add(Work::host_fold, is_for_operator ? own_operator : "", owner, access.bytes);
        }
    }
}

/// Only the first task to get a download's bytes can have waited for it.
void CauseFinder::note_value(const Task& task, std::size_t index, std::string_view parameter, Findings& found) {
    const std::uintptr_t begin = task.accesses[index].begin();
    auto download = downloaded_.upper_bound(begin);
    if (download == downloaded_.begin() || (--download)->second.end <= begin) return;
    found.values.push_back({owner_for(task, index), parameter, download->second.time});
    downloaded_.erase(download);
}

void CauseFinder::trace_own_launches(const TaskList& list, Findings& found) {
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
            const Batch::Owner* const known = served_by(*launch, row, found.causes);
            Batch::Owner owner = known != nullptr ? *known : neighbour_of(graph, graph[index], followers[index]);
            found.own_rows.emplace_back(index, owner);
            // It claims the bytes that the stand-in is for, which no task's row has. Later rows are taken to have
            // ranges as large as the first's.
            owner.range = Batch::Owner::Range::buffer;
            for (std::size_t i = 0; i < launch->operands.size(); ++i) {
                const Operand& operand = launch->operands[i];
                if (operand.bytes == 0) continue;
                const DeviceAddress begin = address_in(*launch, row, i);
                if (found.causes.stand_in_at(begin) != nullptr) continue;
                found.causes.claim({begin, begin + operand.bytes, owner, graph[index].level, true, operand.writes});
            }
        }
    }
    found.causes.settle();
}

/// Fills `shares_` with the owners of the bytes that a copy covers.
void CauseFinder::share_out(const Owners& owners, DeviceAddress begin, std::uint64_t bytes, const Findings& found) {
    std::uint64_t owned = 0;
    owners.for_each(begin, begin + bytes, [&](const Batch::Owner& owner, std::uint64_t part) {
        shares_.push_back({owner, part});
        owned += part;
    });
    // A copy runs through the padding that aligns each range, and that is its owners' cost.
    if (bytes - owned > shares_.size() * 2 * widest_alignment) shares_.push_back({found.replay, bytes - owned});
}

/// A move out of a packed tile is that tile's doing, though the task that needs the bytes may come lists later.
Batch::Owner CauseFinder::owner_of(const command::Move::Run& move, const Findings& found) const {
    const Batch::Owner* const reader = found.causes.readers().at(move.to);
    Batch::Owner owner = reader != nullptr ? *reader : found.replay;
    if (move.peer != command::Move::Run::no_peer) {
        // The bytes would have had to come over whatever kind of range they are in.
        owner.range = Batch::Owner::Range::buffer;
        return owner;
    }
    const Batch::Owner* writer = found.causes.writers().at(move.from);
    if (writer == nullptr) writer = tiles_.at(move.from);
    return !owner.is_tile() && writer != nullptr && writer->is_tile() ? *writer : owner;
}

} // namespace ceria::detail
