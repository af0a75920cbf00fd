#include "graph/Edges.h"

#include <span>

namespace ceria::detail {

namespace {

std::int16_t chain_with(std::int16_t chain, std::int16_t device) {
    return chain == Node::no_device || chain == device ? device : Node::no_chain;
}

/// Tasks in a row mostly share a command, so only a repeat of the last is left out.
void append_new(CommandNumbers& to, std::span<const CommandNumber> from) {
    for (const CommandNumber command : from) {
        if (to.empty() || to.back() != command) to.push_back(command);
    }
}

std::span<const CommandNumber> commands_of(const Task& task) {
    return {task.node.commands.data(), task.node.commands.size()};
}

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
    append_new(folding.after, commands_of(earlier));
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
    if (earlier.may_relay) {
        // A post that takes the error shows the program that all before it have ended, so Core must know that first.
        if (!task.may_relay || edge.is_strict || task.post_takes_error()) return;
        earlier.relay.add_follower(task, task.relay);
    } else {
        if (!task.may_use_device()) return;
        node.chain = chain_with(node.chain, earlier.node.device);
        // Its first command is its own launch, and any others are its folds.
        append_new(node.commands, edge.needs_end ? commands_of(earlier) : commands_of(earlier).first(1));
    }
    edge.is_followed = true;
    --node.unlisted;
}

bool may_linger(const Task& task) {
    return task.node.stage == Node::Stage::done && task.node.unfinished == 0 && !task.node.lingers && !task.error &&
           !task.has_spawned.load(std::memory_order_relaxed) && !task.node.owes_later && !task.may_deliver() &&
           !needs_ends(task);
}

} // namespace ceria::detail
