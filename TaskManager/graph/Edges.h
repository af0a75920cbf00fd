#pragma once

// What an edge lets its successor do while the predecessor has not ended.

#include "graph/Task.h"

namespace ceria::detail {

/// Lets a successor follow a task that `is_listed`, if the same workers could run it, or start beside a reduction or
/// after a task that `lingers`. It may be called again, when the predecessor has come further.
void follow(Task& earlier, Edge& edge);

/// An epilogue or a timeout can still fail a task after its kernel's turn, too late to stop what follows in a list. And
/// a delivery needs the value to stay as it is.
inline bool may_be_followed(const Task& task) {
    if (!task.has_settings) return !task.has_extras || !(task.owns_callable() || task.must_fold());
    return !(task.needs_epilogue() || task.may_deliver() || task.has_timeout());
}

/// Whether a task is in a device's list, as one command that has yet to run.
[[nodiscard]] inline bool is_plainly_listed(const Task& task) {
    return task.node.is_listed && !task.may_relay && !task.node.lingers && task.node.commands.size() == 1;
}

inline std::int16_t chain_with(std::int16_t chain, std::int16_t device) {
    return chain == Node::no_device || chain == device ? device : Node::no_chain;
}

/// Tasks in a row mostly share a command, so only a repeat of the last is left out.
[[gnu::always_inline]] inline void append_new(CommandNumbers& to, CommandNumber command) {
    if (to.empty() || to.back() != command) to.emplace_back(command);
}

/// What `follow` does for a task in a device's list, as far as its launch goes, which is its first command.
[[gnu::always_inline]] inline void follow_on_device(const Task& earlier, Edge& edge) {
    Node& node = edge.task->node;
    if (!edge.task->may_use_device()) return;
    node.chain = chain_with(node.chain, earlier.node.device);
    append_new(node.commands, earlier.node.commands.front());
    edge.is_followed = true;
    --node.unlisted;
}

/// Whether a task has succeeded and has nothing left to do but wait for folds, and fold.
[[nodiscard]] bool may_linger(const Task& task);

/// Whether a task must see its predecessors end, since it shows the program their end or runs other tasks in its place.
[[nodiscard]] inline bool needs_ends(const Task& task) {
    return task.has_settings &&
           (task.has_post() || task.inspection() != nullptr || task.as<role::Program>() == nullptr);
}

/// For an edge whose predecessor is ending.
inline void drop(const Edge& edge) {
    Node& node = edge.task->node;
    if (!edge.is_early) [[likely]] {
        --node.unfinished;
        if (!edge.is_followed) --node.unlisted;
    } else if (edge.is_fold) {
        Folding& folding = edge.task->extras->folding;
        --folding.unfolded;
        if (!edge.is_followed) --folding.unstarted;
    } else {
        --node.lingering;
    }
}

} // namespace ceria::detail
