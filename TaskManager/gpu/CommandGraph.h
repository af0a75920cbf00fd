#pragma once

#include "gpu/Command.h"
#include "gpu/Device.h"
#include "support/Bytes.h"

#include <boost/container/small_vector.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

namespace ceria::detail {

using CommandEdges = boost::container::small_vector<CommandIndex, 8>;

struct Command { // NOLINT(bugprone-exception-escape): moving a small_vector of indices throws nothing
    using Work = std::variant<command::Join, command::Upload, command::Download, command::Fill, command::Move,
                              command::Launch, command::Merged, command::Call, command::Replay>;

    Command(Work work, CommandEdges after, std::uint32_t level)
        : after(std::move(after)), level(level), work(std::move(work)) {}
    /// With empty work of that kind.
    template <class Kind>
    Command(std::in_place_type_t<Kind> kind, std::uint32_t level) : level(level), work(kind) {}

    CommandEdges after; ///< It may start only when these have ended.
    /// Sorting by level, and then by index, puts it after those. Launches of one level are independent.
    std::uint32_t level = 0;
    std::uint32_t followed_in = 0; ///< The writer's last step to follow it. While that is 0, its level may still rise.
    std::array<CommandIndex, 2> last_followers{}; ///< For its writer, to leave out repeated edges.
    Work work;

    /// Null unless it is an upload or a download.
    [[nodiscard]] command::HostCopy* host_copy();
    /// Null unless it is a launch or a call.
    [[nodiscard]] const command::Invocation* invocation() const;
    [[nodiscard]] command::Invocation* invocation() {
        return const_cast<command::Invocation*>(std::as_const(*this).invocation());
    }
    /// What its native functions have thrown, which may be nothing. Null if it has none.
    [[nodiscard]] const HeldError* thrown() const;
    /// Whether it only stands for the one command that it follows, as a launch that has been fused into that does.
    [[nodiscard]] bool only_passes_on() const {
        return std::holds_alternative<command::Join>(work) && after.size() == 1;
    }
    /// How many commands of the driver's it takes, once it is fused and packed. A replay counts as one.
    [[nodiscard]] std::size_t steps() const;
};

/// Which queue each command goes to, and what it waits for on the others.
struct Routing {
    /// For each queue, the turn that must have ended there. Turns count from 1, and 0 is none.
    using Waits = std::array<std::uint32_t, queue_count>;

    /// One command that has steps.
    struct Turn {
        CommandIndex command;
        Queue queue = Queue::run;
        bool follows_start = false; ///< It waits for all that was on the run queue before this graph.
        bool has_waits = false;
        bool is_awaited = false; ///< By a turn on another queue, or by the end of the graph.
        Waits waits{};
    };

    std::vector<Turn> turns;  ///< In which to enqueue them.
    bool marks_start = false; ///< Some turn `follows_start`.
    /// What the run queue waits for at the end. Later lists have only its order to tell them of this one.
    Waits closing{};
};

/// The commands of one list or one replay, and the edges between them. Core writes it, and the `Planner`'s passes
/// ready it for a device.
///
/// There are no edges between lists. Instead, all of a list but its downloads comes before the next list's kernels.
struct CommandGraph {
    std::vector<Command> commands;
    std::vector<CommandIndex> order; ///< In which to enqueue them. `sort` fills it in.
    AlignedBytes table;              ///< For the merged launches, and then for the fused ones.
    std::size_t table_room = 0;      ///< That and its replays' merged tables take on the device. The `Planner` sets it.
    Routing routing;                 ///< `choose_queues` fills it in.
    /// The replays whose launches it has taken over. Those and its uploads may point into their tables.
    std::vector<std::shared_ptr<const CommandGraph>> sources;

    Command& operator[](CommandIndex index) { return commands[index]; }
    const Command& operator[](CommandIndex index) const { return commands[index]; }

    void sort();
    /// Drops most of the edges that others imply, and leads the rest past fused launches. The graph is sorted.
    void thin_edges();
    [[nodiscard]] std::shared_ptr<CommandGraph> without_table() const;
    /// The command that does another's work: itself, or the launch that it has been fused into.
    [[nodiscard]] CommandIndex doer_of(CommandIndex index) const {
        while (std::holds_alternative<command::Join>(commands[index].work)) index = commands[index].after.front();
        return index;
    }

    /// Visits the commands of one kind, in the order in which they were written.
    template <class Work, class Visit>
    void for_each(Visit visit) const {
        for (const Command& command : commands) {
            if (const auto* work = std::get_if<Work>(&command.work)) visit(*work);
        }
    }

    /// For a loop through `order` on a thread other than the one that wrote the graph.
    void prefetch_for(std::size_t place) const;

    /// Keeps the copies' arrays for `blank`, since the next list is likely to be like this one.
    void clear();
    /// An empty upload or download.
    template <class Work>
    Work blank() {
        Work work;
        if (spare_copies_.empty()) return work;
        static_cast<command::HostCopy&>(work) = std::move(spare_copies_.back());
        spare_copies_.pop_back();
        return work;
    }

private:
    std::vector<command::HostCopy> spare_copies_;
};

} // namespace ceria::detail
