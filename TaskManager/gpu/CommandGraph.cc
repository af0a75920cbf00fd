#include "gpu/CommandGraph.h"
#include "support/SpinLock.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace ceria::detail {

command::HostCopy* Command::host_copy() {
    if (auto* upload = std::get_if<command::Upload>(&work)) return upload;
    return std::get_if<command::Download>(&work);
}

const command::Invocation* Command::invocation() const {
    if (const auto* launch = std::get_if<command::Launch>(&work)) return launch;
    return std::get_if<command::Call>(&work);
}

const HeldError* Command::thrown() const {
    if (const auto* call = std::get_if<command::Call>(&work)) return &call->thrown;
    const auto* const replay = std::get_if<command::Replay>(&work);
    return replay != nullptr && replay->has_calls ? &replay->thrown : nullptr;
}

std::size_t Command::steps() const {
    struct Count {
        std::size_t operator()(const command::Join& /*join*/) const { return 0; }
        std::size_t operator()(const command::HostCopy& copy) const { return copy.pieces.size(); }
        std::size_t operator()(const command::Fill& fill) const { return fill.runs.size(); }
        std::size_t operator()(const command::Move& move) const { return move.runs.size(); }
        std::size_t operator()(const command::Launch& launch) const { return launch.launches(); }
        std::size_t operator()(const command::Merged& /*merged*/) const { return 1; }
        std::size_t operator()(const command::Call& /*call*/) const { return 1; }
        std::size_t operator()(const command::Replay& /*replay*/) const { return 1; }
    };
    return std::visit(Count(), work);
}

void CommandGraph::clear() {
    // Without a limit, every command would come to keep the largest array that any has had.
    const auto reuse = [](auto& used, auto& spare) {
        if (used.capacity() > 8 * used.size() + 64) return;
        used.clear();
        spare.swap(used);
    };
    // Backwards, so that the next list's commands get the arrays of those in the same places.
    for (; !commands.empty(); commands.pop_back()) {
        Command& command = commands.back();
        if (command::HostCopy* const copy = command.host_copy()) {
            command::HostCopy& spare = spare_copies_.emplace_back();
            reuse(copy->transfers, spare.transfers);
            reuse(copy->pieces, spare.pieces);
            reuse(copy->parts, spare.parts);
        }
    }
    order.clear();
    table.clear();
    sources.clear();
}

void CommandGraph::sort() {
    order.resize(commands.size());
    std::iota(order.begin(), order.end(), 0);
    const auto level = [this](CommandIndex index) { return commands[index].level; };
    if (!std::ranges::is_sorted(order, {}, level)) std::ranges::stable_sort(order, {}, level);
}

/// It lays the commands out in chains, each of which follows the one before. Of a chain only the latest needs an edge.
void CommandGraph::thin_edges() {
    struct Link {
        CommandIndex chain = 0; ///< Its first command.
        std::uint32_t place = 0;
        bool is_last = false;
    };
    std::vector<Link> links(commands.size());
    const auto chain_of = [&](CommandIndex index) { return links[index].chain; };
    for (const CommandIndex index : order) {
        CommandEdges& after = commands[index].after;
        for (CommandIndex& earlier : after) {
            if (commands[earlier].only_passes_on()) earlier = commands[earlier].after.front();
        }
        std::ranges::sort(after, std::greater(),
                          [&](CommandIndex earlier) { return std::pair(chain_of(earlier), links[earlier].place); });
        const auto share_chain = [&](CommandIndex a, CommandIndex b) { return chain_of(a) == chain_of(b); };
        after.erase(std::unique(after.begin(), after.end(), share_chain), after.end());
        if (commands[index].only_passes_on()) continue;
        const auto last = std::ranges::find_if(after, [&](CommandIndex earlier) { return links[earlier].is_last; });
        links[index] = last == after.end() ? Link{index, 0, true} : Link{chain_of(*last), links[*last].place + 1, true};
        if (last != after.end()) links[*last].is_last = false;
    }
}

std::shared_ptr<CommandGraph> CommandGraph::without_table() const {
    auto copy = std::make_shared<CommandGraph>();
    copy->commands = commands;
    copy->order = order;
    return copy;
}

void CommandGraph::prefetch_for(std::size_t place) const {
    constexpr std::size_t distance = 4;
    if (place + distance < order.size())
        prefetch_lines<sizeof(Command) / cache_line + 1>(&commands[order[place + distance]]);
}

} // namespace ceria::detail
