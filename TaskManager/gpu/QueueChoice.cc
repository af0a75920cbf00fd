#include "gpu/QueueChoice.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

constexpr std::uint64_t most_bytes_on_one_queue = 256 * KiB;
constexpr std::size_t run_queue = index_of(Queue::run);

/// The last turn of each queue that is known to have ended.
using Progress = Routing::Waits;

void advance_to(Progress& progress, const Progress& other) {
    for (std::size_t queue = 0; queue < queue_count; ++queue) progress[queue] = std::max(progress[queue], other[queue]);
}

class QueueChooser {
public:
    QueueChooser(CommandGraph& graph, const DeviceLimits& limits, Spread& spread)
        : graph_(graph), routing_(graph.routing), limits_(limits), spread_(spread) {}

    void choose() {
        routing_.turns.clear();
        routing_.marks_start = false;
        routing_.closing = {};
        std::uint64_t bytes = 0;
        std::size_t movable = 0;
        for (const CommandIndex index : graph_.order) {
            Command& command = graph_[index];
            if (command.steps() == 0) continue;
            routing_.turns.push_back({index});
            movable += may_go_aside(command) ? 1 : 0;
            const command::HostCopy* const copy = command.host_copy();
            for (std::size_t i = 0; copy != nullptr && i < copy->pieces.size(); ++i) bytes += copy->pieces[i].bytes;
        }
        overtakes_ = spread_.overtakes && movable != 0;
        copies_apart_ = bytes > most_bytes_on_one_queue || overtakes_;
        if (copies_apart_ || movable > 1) return route();
        // The order of one queue meets every edge.
        if (!routing_.turns.empty()) routing_.turns.back().is_awaited = true;
    }

private:
    [[nodiscard]] bool may_go_aside(const Command& command) const {
        if (const auto* call = std::get_if<command::Call>(&command.work))
            return spread_.takes_calls && call->kernel->native->is_concurrent && call->tasks < call->timed_from;
        if (!spread_.takes_launches) return false;
        if (const auto* merged = std::get_if<command::Merged>(&command.work))
            return !limits_.is_filled_by(std::size_t{merged->launch.groups} * merged->launch.threads);
        const auto* const launch = std::get_if<command::Launch>(&command.work);
        if (launch == nullptr || launch->launches() != 1 || launch->must_take_turns()) return false;
        return !limits_.is_filled_by(launch->is_flat() ? launch->flat_shape().items()
                                                       : launch->shape.items() * launch->tasks);
    }

    void route() {
        std::vector<Progress> at_end_of(graph_.commands.size()); ///< What has ended by the time that a command has.
        std::uint32_t turns = 0;
        for (const CommandIndex index : graph_.order) {
            Progress& needed = at_end_of[index];
            for (const CommandIndex earlier : graph_[index].after) advance_to(needed, at_end_of[earlier]);
            if (turns < routing_.turns.size() && routing_.turns[turns].command == index) place(++turns, needed);
        }
        for (std::size_t queue = 0; queue < queue_count; ++queue) {
            if (last_[queue] == 0) continue;
            turn(last_[queue]).is_awaited = true;
            if (queue != index_of(Queue::download) && last_[queue] > known_on_[run_queue][queue])
                routing_.closing[queue] = last_[queue];
        }
    }

    /// Leaves `needed` with all that has ended by the end of this turn.
    void place(std::uint32_t number, Progress& needed) {
        Routing::Turn& own = turn(number);
        const Command& command = graph_[own.command];
        const std::size_t queue = index_of(own.queue = queue_for(command, needed));
        const auto* const download = std::get_if<command::Download>(&command.work);
        const bool needs_start =
            download != nullptr ? download->follows_earlier_lists : own.queue >= Queue::side && !overtakes_;
        Progress& known = known_on_[queue];
        for (std::size_t other = queue_count; other-- > 0;) {
            if (needed[other] <= known[other]) continue;
            own.has_waits = turn(own.waits[other] = needed[other]).is_awaited = true;
        }
        advance_to(known, needed);
        if (needs_start && queue != run_queue && known[run_queue] == 0 && !std::exchange(has_started_[queue], true))
            routing_.marks_start = own.follows_start = true;
        known[queue] = last_[queue] = number;
        needed = known;
    }

    Queue queue_for(const Command& command, const Progress& needed) {
        if (copies_apart_ && std::holds_alternative<command::Upload>(command.work)) return Queue::upload;
        if (copies_apart_ && std::holds_alternative<command::Download>(command.work)) return Queue::download;
        if (!may_go_aside(command)) return Queue::run;
        // Best is a queue whose last command it must wait for in any case, so that a chain crosses no queues.
        const auto is_free = [&](std::size_t queue) { return last_[queue] != 0 && needed[queue] == last_[queue]; };
        for (std::size_t side = index_of(Queue::side); side < queue_count; ++side) {
            if (is_free(side)) return static_cast<Queue>(side);
        }
        if (is_free(run_queue) || (last_[run_queue] == 0 && !overtakes_)) return Queue::run;
        while ((spread_.busy_sides >> spread_.next_side % side_queues & 1U) != 0) ++spread_.next_side;
        return static_cast<Queue>(index_of(Queue::side) + spread_.next_side++ % side_queues);
    }

    Routing::Turn& turn(std::uint32_t number) { return routing_.turns[number - 1]; }

    CommandGraph& graph_;
    Routing& routing_;
    const DeviceLimits& limits_;
    Spread& spread_;
    bool overtakes_ = false;
    bool copies_apart_ = false;
    Progress last_{};                              ///< The last turn that each queue has been given.
    std::array<Progress, queue_count> known_on_{}; ///< What has ended by the time that this has.
    std::array<bool, queue_count> has_started_{};  ///< It waits for the earlier lists already.
};

} // namespace

void choose_queues(CommandGraph& graph, const DeviceLimits& limits, Spread& spread) {
    QueueChooser(graph, limits, spread).choose();
}

} // namespace ceria::detail
