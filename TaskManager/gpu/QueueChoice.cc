#include "gpu/QueueChoice.h"

#include <algorithm>
#include <array>
#include <vector>

namespace ceria::detail {

namespace {

constexpr std::uint64_t most_bytes_on_one_queue = 256 * KiB;

/// How far each queue has come: one more than the place in the order of a command on it, or 0.
using Progress = std::array<std::size_t, queue_count>;

bool copies_little(CommandGraph& graph) {
    std::uint64_t bytes = 0;
    for (Command& command : graph.commands) {
        if (const command::HostCopy* copy = command.host_copy()) {
            for (const Piece& piece : copy->pieces) bytes += piece.bytes;
        }
    }
    return bytes <= most_bytes_on_one_queue;
}

Queue own_queue_of(const Command& command) {
    if (std::holds_alternative<command::Upload>(command.work)) return Queue::upload;
    return std::holds_alternative<command::Download>(command.work) ? Queue::download : Queue::run;
}

void advance_to(Progress& progress, const Progress& other) {
    for (std::size_t queue = 0; queue < queue_count; ++queue) progress[queue] = std::max(progress[queue], other[queue]);
}

/// Spreads the commands over the queues. `enqueued` is left with the last command of each.
void spread_over_queues(CommandGraph& graph, Progress& enqueued) {
    std::vector<Progress> at_end_of(graph.commands.size()); ///< What has ended by the time that a command has.
    std::array<Progress, queue_count> known_on{};           ///< The same for all that is on a queue so far.
    for (std::size_t place = 0; place < graph.order.size(); ++place) {
        Command& command = graph[graph.order[place]];
        Progress& needed = at_end_of[graph.order[place]];
        for (const CommandIndex earlier : command.after) advance_to(needed, at_end_of[earlier]);
        if (command.steps() == 0) continue;

        const std::size_t own = index_of(command.queue = own_queue_of(command));
        const auto wait_for = [&](std::size_t queue) {
            command.waits_for[queue] = true;
            if (enqueued[queue] != 0) graph[graph.order[enqueued[queue] - 1]].is_awaited = true;
            advance_to(known_on[own], known_on[queue]);
        };
        const auto* download = std::get_if<command::Download>(&command.work);
        if (download != nullptr && download->follows_earlier_lists) wait_for(index_of(Queue::run));
        for (std::size_t queue = 0; queue < queue_count; ++queue) {
            if (needed[queue] > known_on[own][queue]) wait_for(queue);
        }
        known_on[own][own] = enqueued[own] = needed[own] = place + 1;
    }
}

} // namespace

void choose_queues(CommandGraph& graph) {
    Progress enqueued{};
    if (copies_little(graph)) {
        // The order of that one queue meets every edge.
        for (std::size_t place = 0; place < graph.order.size(); ++place) {
            if (graph[graph.order[place]].steps() != 0) enqueued[index_of(Queue::run)] = place + 1;
        }
    } else {
        spread_over_queues(graph, enqueued);
    }
    for (const std::size_t last : enqueued) {
        if (last != 0) graph[graph.order[last - 1]].is_awaited = true;
    }
}

} // namespace ceria::detail
