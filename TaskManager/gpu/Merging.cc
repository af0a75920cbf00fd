#include "gpu/Merging.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace ceria::detail {

namespace {

using merged::Record;

/// A merged work-group starts some microseconds late. With more for each compute unit, that outweighs a launch.
constexpr std::size_t most_groups_a_unit = 16;
constexpr std::uint32_t most_tickets_a_task = 1U << merged::TicketEntry::bits_a_dimension;
constexpr std::uint64_t most_lean_shared_bytes = 16 * KiB;

std::uint32_t groups_in(const Record& range) {
    return std::uint32_t{range.groups[0]} * range.groups[1] * range.groups[2];
}

/// A task's ND-range as its record has it, or nothing if the task must run as written.
std::optional<Record> range_of(const command::Launch& launch, const LaunchShape& shape, const DeviceLimits& limits) {
    const MergePart& part = launch.kernel->signature.part;
    if (limits.is_filled_by(shape.items())) return std::nullopt;
    // The groups of a flat launch waste less, where they differ from the task's own.
    const bool may_pad = launch.flat.groups != 0 && !part.reads_group_count && part.sync == MergePart::Sync::never;
    const std::array<std::uint32_t, 3>& local = may_pad ? launch.flat.local : shape.local;
    Record range{};
    std::size_t groups = 1;
    for (std::size_t d = 0; d < local.size(); ++d) {
        const auto size = static_cast<std::uint32_t>(shape.global[d]);
        const std::uint32_t count = size <= local[d] ? 1 : (size + local[d] - 1) / local[d];
        // NVIDIA's OpenCL takes the offset as signed.
        if ((groups *= count) > most_tickets_a_task || shape.offset[d] > INT32_MAX - size) return std::nullopt;
        range.local[d] = static_cast<std::uint16_t>(local[d]);
        range.groups[d] = static_cast<std::uint16_t>(count);
        range.global[d] = size;
    }
    range.offset = shape.offset;
    range.dimensions = static_cast<std::uint16_t>(shape.dimensions);
    range.threads = static_cast<std::uint16_t>(local[0] * local[1] * local[2]);
    if (range.threads > (part.is_heavy ? merged::most_heavy_threads : merged::most_threads)) return std::nullopt;
    if (launch.kernel->signature.may_await_groups && groups > 1) return std::nullopt;
    return range;
}

template <class T>
void sort_and_drop_repeats(std::vector<T>& values) {
    if (values.size() < 2) return;
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

} // namespace

std::string_view why_never_merged(const Signature& kernel) {
    return kernel.part.exists() && kernel.may_await_groups
               ? "it may wait for its other work-groups, in a loop with an atomic or volatile load"
               : std::string_view(kernel.why_not_merged);
}

void MergingPass::run(CommandGraph& graph, const Seats& seats, bool is_timed) {
    is_timed_ = is_timed;
    enter(graph, seats);
    if (entrants_.size() < fewest_merged_launches) return;
    std::vector<Kind> kinds;
    for (const Entrant& entrant : entrants_) {
        if (std::ranges::find(kinds, entrant.kind) == kinds.end()) kinds.push_back(entrant.kind);
    }
    // Entrants point into the commands, so those must not move as the merged ones are added.
    graph.commands.reserve(graph.commands.size() + entrants_.size() / fewest_merged_launches);
    for (Entrant& entrant : entrants_) {
        MergedTable::Candidate& candidate = entrant.candidate;
        candidate.launch = &std::get<command::Launch>(graph[candidate.command].work);
        candidate.ranges = {&ranges_[entrant.first_range], candidate.launch->is_mixed() ? candidate.launch->tasks : 1};
    }
    for (const Kind& kind : kinds) merge_kind(graph, kind);
}

void MergingPass::enter(const CommandGraph& graph, const Seats& seats) {
    entrants_.clear();
    ranges_.clear();
    unseated_.clear();
    for (std::size_t place = 0; place < graph.order.size(); ++place) {
        graph.prefetch_for(place);
        const CommandIndex index = graph.order[place];
        const auto* const launch = std::get_if<command::Launch>(&graph[index].work);
        if (launch == nullptr || !launch->kernel->signature.part.exists()) continue;
        Entrant entrant{{index}, {}, ranges_.size()};
        const auto seat = seats.find(launch->kernel->signature.part.id);
        const bool may_merge = is_small(*launch, entrant.candidate);
        if (may_merge && seat != seats.end()) {
            entrant.kind = {seat->second.module, entrant.candidate.shared_bytes > most_lean_shared_bytes};
            for (Record& range : std::span(ranges_).subspan(entrant.first_range)) range.kernel = seat->second.index;
            entrants_.push_back(entrant);
            continue;
        }
        if (may_merge) unseated_.push_back(index);
        ranges_.resize(entrant.first_range);
    }
}

/// Appends its tasks' ranges, and fills in the candidate's sizes.
bool MergingPass::is_small(const command::Launch& launch, MergedTable::Candidate& candidate) {
    const std::size_t most_groups = most_groups_a_unit * limits_.compute_units;
    const std::uint64_t shared_bytes = MergedTable::shared_bytes_of(launch);
    if (launch.form != Form::rewritten || launch.is_trial || launch.tasks >= launch.timed_from ||
        shared_bytes > merged::most_shared_bytes ||
        MergedTable::record_bytes_of(launch.kernel->signature) > Record::most_bytes)
        return false;
    candidate.shared_bytes = static_cast<std::uint32_t>(shared_bytes);
    const std::uint32_t shapes = launch.is_mixed() ? launch.tasks : 1;
    for (std::uint32_t task = 0; task < shapes; ++task) {
        const std::optional<Record> range = range_of(launch, launch.shape_of(task), limits_);
        if (!range) return false;
        candidate.groups += groups_in(*range) * (launch.is_mixed() ? 1 : launch.tasks);
        candidate.threads = std::max<std::uint32_t>(candidate.threads, range->threads);
        if (candidate.groups > most_groups) return false;
        ranges_.push_back(*range);
    }
    return true;
}

/// A run starts at a launch of the kind, and takes each later one until it meets one that must follow a command which
/// the run has passed over.
void MergingPass::merge_kind(CommandGraph& graph, const Kind& kind) {
    standings_.resize(std::max(standings_.size(), graph.commands.capacity()));
    order_.clear();
    auto entrant = entrants_.begin();
    for (const CommandIndex index : graph.order) {
        const Command& command = graph[index];
        const bool is_entrant = entrant != entrants_.end() && entrant->candidate.command == index;
        const Entrant* const own = is_entrant ? &*entrant++ : nullptr;
        Standing standing{run_, true};
        if (own != nullptr && own->kind == kind) {
            bool has_joined = join_run(command, *own);
            if (!has_joined) {
                close_run(graph, kind);
                has_joined = join_run(command, *own);
            }
            meanings_.push_back(static_cast<std::uint32_t>(table_.size() - 1));
            const auto end = static_cast<std::uint32_t>(meanings_.size());
            standing = {run_, !has_joined, end - 1, end};
        } else if (table_.size() != 0 && std::holds_alternative<command::Join>(command.work) && gather(command)) {
            const auto first = static_cast<std::uint32_t>(meanings_.size());
            meanings_.insert(meanings_.end(), earlier_.begin(), earlier_.end());
            standing = {run_, false, first, static_cast<std::uint32_t>(meanings_.size())};
        }
        standings_[index] = table_.size() == 0 ? Standing() : standing;
        order_.push_back(index);
    }
    close_run(graph, kind);
    graph.order.swap(order_);
}

/// Finds the members that a command follows. Returns false if it must come after the open run.
bool MergingPass::gather(const Command& command) {
    earlier_.clear();
    for (const CommandIndex index : command.after) {
        const Standing& standing = standings_[index];
        if (standing.run != run_) {
            // Nearly all launches follow the same upload and fill.
            const auto recent = outside_.end() - std::min<std::ptrdiff_t>(std::ssize(outside_), 4);
            if (std::find(recent, outside_.end(), index) == outside_.end()) outside_.push_back(index);
            continue;
        }
        if (standing.is_deferred) return false;
        earlier_.insert(earlier_.end(), meanings_.begin() + standing.first, meanings_.begin() + standing.end);
    }
    sort_and_drop_repeats(earlier_);
    return true;
}

bool MergingPass::join_run(const Command& command, const Entrant& entrant) {
    if (table_.size() == 0) start_ = order_.size();
    return gather(command) && table_.add(entrant.candidate, earlier_);
}

void MergingPass::close_run(CommandGraph& graph, const Kind& kind) {
    if (table_.size() >= fewest_merged_launches) {
        const auto index = static_cast<CommandIndex>(graph.commands.size());
        command::Merged merged = table_.write(graph.table, is_timed_);
        merged.launch.module = kind.module;
        sort_and_drop_repeats(outside_);
        graph.commands.push_back({std::move(merged), {outside_.begin(), outside_.end()}, graph[order_[start_]].level});
        order_.insert(order_.begin() + static_cast<std::ptrdiff_t>(start_), index);
        for (MergedTable::MemberIndex member = 0; member < table_.size(); ++member) {
            Command& command = graph[table_.command_of(member)];
            std::get<command::Launch>(command.work).is_merged = true;
            command.after.assign(1, index);
        }
    }
    ++run_;
    table_.clear();
    meanings_.clear();
    outside_.clear();
}

} // namespace ceria::detail
