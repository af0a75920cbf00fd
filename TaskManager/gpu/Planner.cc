#include "gpu/Planner.h"

#include "gpu/Filling.h"
#include "gpu/Fusion.h"
#include "gpu/Packing.h"
#include "gpu/Unfolding.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// In launches of a graph that the device keeps: what a launch by itself costs, and a wait within a merged launch.
constexpr double cost_of_a_launch = 3.5;
constexpr double cost_of_a_wait = 1.4;

/// Whether a later list could count on nothing in it but its tasks.
bool has_only_kernels(const TaskList& list) {
    if (list.work.bytes_uploaded != 0 || list.has_natives) return false;
    return std::ranges::none_of(list.graph.commands, [](const Command& command) {
        const auto* const upload = std::get_if<command::Upload>(&command.work);
        const bool is_other =
            std::holds_alternative<command::Fill>(command.work) || std::holds_alternative<command::Move>(command.work);
        return upload != nullptr ? !upload->transfers.empty() : is_other && command.steps() != 0;
    });
}

/// Such a launch must have the device to itself.
bool has_timed_launch(const CommandGraph& graph) {
    bool has_one = false;
    graph.for_each<command::Launch>(
        [&](const command::Launch& one) { has_one = has_one || one.tasks >= one.timed_from; });
    return has_one;
}

/// The list's own is the first bytes of its table. Each replay gets a copy of its own after that table, so that its
/// counters start at zero.
void upload_merged_tables(CommandGraph& graph, std::uint32_t table_arena, std::size_t own_bytes) {
    const auto upload = [&](std::uint64_t offset, const std::byte* from, std::size_t bytes) {
        const auto is_upload = [](const Command& one) { return std::holds_alternative<command::Upload>(one.work); };
        std::ranges::find_if(graph.commands, is_upload)
            ->host_copy()
            ->transfers.push_back({{table_arena, offset}, const_cast<std::byte*>(from), bytes});
    };
    if (own_bytes != 0) upload(0, graph.table.data(), own_bytes);
    graph.table_room = graph.table.size();
    for (Command& command : graph.commands) {
        auto* const replay = std::get_if<command::Replay>(&command.work);
        if (replay == nullptr || replay->graph->table.empty()) continue;
        const AlignedBytes& table = replay->graph->table;
        upload(*(replay->merged_table = round_up(graph.table_room, widest_alignment)), table.data(), table.size());
        graph.table_room = *replay->merged_table + table.size();
        if (replay->batch) replay->batch->take_merged(*replay->graph, {table_arena, *replay->merged_table});
    }
}

std::uint64_t launches_in(const CommandGraph& graph) {
    std::uint64_t launches = 0;
    for (const Command& command : graph.commands) launches += command.steps();
    return launches;
}

} // namespace

Planner::Planner(Device& device, const DeviceLimits& limits, bool fuses)
    : device_(device), limits_(limits), fuses_(fuses), merges_(fuses && limits.merges && !limits.works_in_place),
      merger_(device), merging_(limits), may_spread_(limits.compute_units != 0) {}

void Planner::plan(TaskList& list, std::uint32_t table_arena, const PinnedRanges& pinned, bool follows_list) {
    CommandGraph& graph = list.graph;
    if (merger_.version() != seats_version_) {
        seats_version_ = merger_.version();
        seats_ = merger_.seats();
    }
    graph.sort();
    if (list.has_replays) {
        // A trace gives each replay the times of its own command.
        if (fuses_ && !list.is_traced) unfold_replays(graph);
        for (Command& command : graph.commands) {
            if (auto* const replay = std::get_if<command::Replay>(&command.work)) plan_replay(*replay);
        }
    }
    const bool may_overtake = std::exchange(last_was_only_kernels_, has_only_kernels(list));
    // Only a launch of its own can be watched for a timeout.
    const bool merges = merges_ && list.timeout == Clock::duration::zero();
    // A trace shows each fill with the command that caused it.
    if (merges && !list.is_traced) plan_fills(graph);
    if (merges) merging_.run(graph, *seats_, list.is_traced);

    const std::size_t merged_bytes = graph.table.size();
    // A trace could not tell a strand's links apart.
    if (fuses_ && !merges_ && !list.is_traced) make_strands(graph);
    if (fuses_) fuse_launches(graph, {table_arena, 0});
    if (merges) note_missed(unseated_in(graph));
    upload_merged_tables(graph, table_arena, merged_bytes);

    pack_copies(graph, pinned);
    spread_.takes_calls = limits_.compute_units != 0 && list.timeout == Clock::duration::zero();
    // Where lists are held back until they are long, one that meets another shows that the device sets the pace.
    const bool is_behind = may_spread_ || (follows_list && merges_);
    spread_.takes_launches = is_behind && spread_.takes_calls && !has_timed_launch(graph);
    spread_.overtakes = follows_list && may_overtake && spread_.takes_launches && !list.follows_tasks;
    choose_queues(graph, limits_, spread_);
    const auto is_aside = [](const Routing::Turn& turn) { return turn.queue >= Queue::side; };
    list.has_overtaken = spread_.overtakes && std::ranges::any_of(graph.routing.turns, is_aside);
}

/// Waits between queues make a launch cost about three times as much, which matters only if this thread sets the pace.
void Planner::completed(const TaskList& list, float seconds_to_enqueue) {
    if (limits_.compute_units == 0 || list.work.launches == 0) return;
    may_spread_ = list.seconds > (may_spread_ ? 2.0F : 6.0F) * seconds_to_enqueue;
}

void Planner::plan_fills(CommandGraph& graph) {
    const std::optional<Api> api = api_for_fill(graph);
    if (!api) return;
    if (Kernel* const filler = merger_.filler(*api)) return launch_fill(graph, *filler);
    if (merger_.note_missed_fill(*api)) wishes_to_merge_ = true;
}

void Planner::plan_replay(command::Replay& replay) {
    std::optional<RoundBatch> batch = std::exchange(replay.batch, std::nullopt); // It is this list's alone.
    auto known = kept_.find(replay.graph.get());
    if (known == kept_.end() || known->second.original.expired() || known->second.seats_version != seats_version_) {
        std::erase_if(kept_, [](const auto& entry) { return entry.second.original.expired(); });
        known = kept_.insert_or_assign(replay.graph.get(), keep(replay)).first;
    }
    note_missed(known->second.unseated);
    // The list uploads the table of the original, which must live until then.
    const std::shared_ptr<const CommandGraph> original = replay.graph;
    replay = known->second.replay;
    replay.original = original;
    replay.is_spread = may_spread_;
    replay.batch = std::move(batch);
}

Planner::Kept Planner::keep(const command::Replay& replay) {
    Kept kept{replay.graph, seats_version_, replay, {}};
    std::shared_ptr<CommandGraph> graph = merges_ ? merged(replay, kept) : nullptr;
    if (graph == nullptr) graph = replay.graph->without_table();
    for (Command& command : graph->commands) {
        auto* const launch = std::get_if<command::Launch>(&command.work);
        if (launch == nullptr || !launch->kernel->signature.may_start_early) continue;
        launch->is_early = launch->table || !limits_.is_filled_by(launch->shape.items());
    }
    Spread spread{.takes_launches = limits_.compute_units != 0, .takes_calls = limits_.compute_units != 0};
    choose_queues(*graph, limits_, spread);
    kept.replay.graph = std::move(graph);
    return kept;
}

/// Null if the replay is faster as it is.
std::shared_ptr<CommandGraph> Planner::merged(const command::Replay& replay, Kept& kept) {
    std::shared_ptr<CommandGraph> graph = replay.graph->without_table();
    merging_.run(*graph, *seats_, false);
    kept.unseated = unseated_in(*graph);
    // Where its few launches merge whole, so may its tasks.
    const bool is_whole = launches_in(*graph) == 1;
    if (is_whole && replay.unfused != nullptr) {
        const std::shared_ptr<CommandGraph> finer = replay.unfused->without_table();
        merging_.run(*finer, *seats_, false);
        if (launches_in(*finer) == 1) graph = finer;
    }
    const std::uint64_t launches = launches_in(*graph);
    double cost = cost_of_a_launch * static_cast<double>(launches - 1);
    graph->for_each<command::Merged>([&](const command::Merged& one) { cost += cost_of_a_wait * one.depth; });
    const bool has_rival = replay.api && device_.keeps_graphs(*replay.api);
    if (has_rival && cost >= static_cast<double>(replay.launches)) return nullptr;
    kept.replay.launches = launches;
    return graph;
}

/// Nothing if so few were left after fusion that they would not have been merged.
std::vector<const Kernel*> Planner::unseated_in(const CommandGraph& graph) const {
    std::vector<const Kernel*> kernels;
    for (const CommandIndex index : merging_.unseated()) {
        if (const auto* launch = std::get_if<command::Launch>(&graph[index].work)) kernels.push_back(launch->kernel);
    }
    if (kernels.size() + merging_.seated() < fewest_merged_launches) kernels.clear();
    return kernels;
}

void Planner::note_missed(const std::vector<const Kernel*>& kernels) {
    if (!kernels.empty() && merger_.note_missed(kernels)) wishes_to_merge_ = true;
}

} // namespace ceria::detail
