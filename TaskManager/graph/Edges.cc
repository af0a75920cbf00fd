#include "graph/Edges.h"

namespace ceria::detail {

namespace {

void let_start(Edge& edge) {
    edge.is_early = true;
    --edge.task->node.unfinished;
    if (!edge.is_followed) --edge.task->node.unlisted;
}

void follow_fold(const Task& earlier, Edge& edge) {
    Folding& folding = edge.task->extras->folding;
    if (!edge.is_early) {
        let_start(edge);
        ++folding.unfolded;
        ++folding.unstarted;
    }
    if (edge.is_followed || !earlier.extras->folding.has_started) return;
    edge.is_followed = true;
    --folding.unstarted;
    folding.device = chain_with(folding.device, earlier.extras->folding.device);
    for (const CommandNumber command : earlier.node.commands) append_new(folding.after, command);
}

void follow_lingering(Edge& edge) {
    if (edge.is_early || edge.needs_end) return;
    let_start(edge);
    ++edge.task->node.lingering;
    // A task that has passed on its relay is taken to be about to end.
    if (edge.task->may_relay) edge.task->may_relay = false;
}

} // namespace

void follow(Task& earlier, Edge& edge) {
    Task& task = *edge.task;
    Node& node = task.node;
    if (edge.is_fold) return follow_fold(earlier, edge);
    if (earlier.node.lingers) return follow_lingering(edge);
    if (edge.is_followed || !earlier.node.is_listed) return;
    if (!earlier.may_relay) {
        follow_on_device(earlier, edge);
        // Any further commands unpack its outputs, and the last ones are its folds.
        const std::size_t spared = edge.needs_end || !earlier.has_reductions() ? 0 : earlier.extras->folding.commands;
        for (std::size_t i = 1; edge.is_followed && i + spared < earlier.node.commands.size(); ++i)
            append_new(node.commands, earlier.node.commands[i]);
        return;
    }
    // A post that takes the error shows the program that all before it have ended, so Core must know that first.
    if (!task.may_relay || edge.is_strict || task.post_takes_error()) return;
    earlier.relay.add_follower(task, task.relay);
    edge.is_followed = true;
    --node.unlisted;
}

bool may_linger(const Task& task) {
    return task.node.stage == Node::Stage::done && task.node.unfinished == 0 && !task.node.lingers && !task.error &&
           !task.has_spawned.load(std::memory_order_relaxed) && !task.node.owes_later && !task.may_deliver() &&
           !needs_ends(task);
}

} // namespace ceria::detail
