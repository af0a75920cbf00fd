#include "gpu/Unfolding.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

bool is_small_replay(const Command& command) {
    const auto* const replay = std::get_if<command::Replay>(&command.work);
    return replay != nullptr && !replay->has_calls && replay->graph->commands.size() <= most_unfolded_commands;
}

/// Adds a replay's commands from its own level up, and leaves a join on the level above them. Returns that level.
std::uint32_t unfold(CommandGraph& graph, CommandIndex index) {
    const CommandGraph& inner = *graph.sources.emplace_back(std::get<command::Replay>(graph[index].work).graph);
    const CommandEdges before = std::exchange(graph[index].after, {});
    const std::uint32_t base = graph[index].level;
    const auto first = static_cast<CommandIndex>(graph.commands.size());
    // A launch that has been fused into another is gone, and no edge leads to it.
    boost::container::small_vector<CommandIndex, most_unfolded_commands> places(inner.commands.size());
    for (const CommandIndex own : inner.order) {
        const Command& model = inner[own];
        if (model.only_passes_on()) continue;
        places[own] = static_cast<CommandIndex>(graph.commands.size());
        Command& added =
            graph.commands.emplace_back(model.work, model.after.empty() ? before : CommandEdges(), base + model.level);
        for (const CommandIndex earlier : model.after) {
            added.after.push_back(places[earlier]);
            graph[places[earlier]].followed_in = 1;
        }
        if (auto* const launch = std::get_if<command::Launch>(&added.work)) launch->table.reset();
    }

    Command& join = graph[index];
    join.work = command::Join();
    for (CommandIndex added = first; added < graph.commands.size(); ++added) {
        if (graph[added].followed_in == 0) join.after.push_back(added);
        join.level = std::max(join.level, graph[added].level + 1);
    }
    return join.level;
}

} // namespace

void unfold_replays(CommandGraph& graph) {
    std::uint32_t rise = 0; // The levels that have been inserted so far.
    for (std::span<const CommandIndex> rest = graph.order; !rest.empty();) {
        const std::uint32_t level = graph[rest.front()].level;
        const auto end = std::ranges::find_if(rest, [&](CommandIndex index) { return graph[index].level != level; });
        const std::span peers(rest.begin(), end);
        rest = rest.subspan(peers.size());
        const auto is_small = [&](CommandIndex index) { return is_small_replay(graph[index]); };
        const bool unfolds = std::ranges::count_if(peers, is_small) > 1;
        std::uint32_t top = level + rise;
        for (const CommandIndex index : peers) {
            graph[index].level += rise;
            if (unfolds && is_small(index)) top = std::max(top, unfold(graph, index));
        }
        rise = top - level;
    }
    if (rise != 0) graph.sort();
}

} // namespace ceria::detail
