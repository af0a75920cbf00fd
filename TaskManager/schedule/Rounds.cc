#include "schedule/Rounds.h"

#include "schedule/Skipping.h"

#include <algorithm>
#include <span>
#include <utility>

namespace ceria::detail {

Round begin_round(Task& loop, const Graph& graph, DataMover& mover) {
    role::Replay::Loop& state = *loop.loop();
    if (state.is_in_round) return Round::runs;
    if (loop.node.wait_for_predecessors()) return Round::waits;
    skip_if_marked(graph, loop);
    if (loop.error || state.rounds_left == 0) return Round::none;
    if (!mover.gather_within(loop, state.flag)) return Round::waits;
    const std::span flag(pointer_to(state.flag.begin), state.flag.width);
    if (std::ranges::all_of(flag, [](std::byte byte) { return byte == std::byte{0}; })) return Round::none;
    --state.rounds_left;
    state.is_in_round = true;
    return Round::runs;
}

bool end_round(Task& loop) {
    const bool has_failed = loop.error || !loop.as<role::Replay>()->failures.empty();
    if (!std::exchange(loop.loop()->is_in_round, false) || has_failed) return false;
    loop.has_spawned = false;
    loop.family.restart();
    loop.node.device = Node::no_device;
    loop.node.stage = Node::Stage::queued;
    return true;
}

} // namespace ceria::detail
