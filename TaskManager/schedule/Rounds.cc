#include "schedule/Rounds.h"

#include "schedule/Skipping.h"

#include <algorithm>
#include <span>
#include <utility>

namespace ceria::detail {

namespace {

/// Batches take turns on a device. More loops than this gain more by single rounds, which fuse with each other and hide
/// each other's trips to the host.
constexpr std::size_t most_batching_loops_a_device = 2;

} // namespace

Round Rounds::begin(Task& loop, std::size_t devices) {
    role::Replay::Loop& state = *loop.loop();
    if (state.is_in_round) return Round::runs;
    if (loop.node.wait_for_predecessors()) return Round::waits;
    skip_if_marked(graph_, loop);
    if (loop.error || state.rounds_left == 0) return Round::none;
    if (!mover_.gather_within(loop, state.flag)) return Round::waits;
    const std::span flag(pointer_to(state.flag.begin), state.flag.width);
    if (std::ranges::all_of(flag, [](std::byte byte) { return byte == std::byte{0}; })) return Round::none;
    if (loop.is_bundle_of_kernels() && !std::exchange(state.is_counted, true)) ++kernel_loops_;
    // The devices may not have been found yet.
    const bool may_batch = kernel_loops_ <= most_batching_loops_a_device * std::max<std::size_t>(devices, 1);
    state.tally = {.most = may_batch ? state.rounds_left : 1};
    state.is_in_round = true;
    return Round::runs;
}

bool Rounds::end(Task& loop) {
    role::Replay::Loop& state = *loop.loop();
    const bool has_failed = loop.error || !loop.as<role::Replay>()->failures.empty();
    if (state.is_in_round) state.rounds_left -= state.rounds_run();
    if (!std::exchange(state.is_in_round, false) || has_failed) {
        if (std::exchange(state.is_counted, false)) --kernel_loops_;
        return false;
    }
    loop.has_spawned = false;
    loop.family.restart();
    loop.node.device = Node::no_device;
    loop.node.stage = Node::Stage::queued;
    return true;
}

} // namespace ceria::detail
