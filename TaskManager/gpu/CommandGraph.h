#pragma once

#include "gpu/Command.h"
#include "gpu/Device.h"
#include "support/Bytes.h"

#include <boost/container/small_vector.hpp>

#include <array>
#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

namespace ceria::detail {

/// A command's place in its graph.
using CommandIndex = std::uint32_t;
using CommandEdges = boost::container::small_vector<CommandIndex, 4>;

struct Command { // NOLINT(bugprone-exception-escape): moving a small_vector of indices throws nothing
    using Work = std::variant<command::Join, command::Upload, command::Download, command::Fill, command::Move,
                              command::Launch, command::Call, command::Replay>;

    Work work;
    CommandEdges after; ///< It may start only when these have ended.
    /// Sorting by level, and then by index, puts it after those. Launches of one level are independent.
    std::uint32_t level = 0;
    bool has_followers = false; ///< Until then its level may still rise.

    // `choose_queues` fills these in.
    Queue queue = Queue::run;
    std::array<bool, queue_count> waits_for{}; ///< All that is on those other queues so far.
    bool is_awaited = false;                   ///< By a command on another queue, or by the end of the list.

    /// Null unless it is an upload or a download.
    [[nodiscard]] command::HostCopy* host_copy();
    /// Null unless it is a launch or a call.
    [[nodiscard]] command::Invocation* invocation();
    /// How many commands of the driver's it takes, once it is fused and packed. A replay counts as one.
    [[nodiscard]] std::size_t steps() const;
};

/// The commands of one list or one replay, and the edges between them. Core writes it, and three passes ready it for a
/// device: `fuse_launches`, `pack_copies` and `choose_queues`.
///
/// There are no edges between lists. Instead, all of a list but its downloads comes before the next list's kernels.
struct CommandGraph {
    std::vector<Command> commands;
    std::vector<CommandIndex> order; ///< In which to enqueue them. `sort` fills it in.
    AlignedBytes table;              ///< The rows of the fused launches.

    Command& operator[](CommandIndex index) { return commands[index]; }
    const Command& operator[](CommandIndex index) const { return commands[index]; }

    void sort();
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
    /// Visits each launch of the driver's, in an order that respects the edges. The graph is sorted.
    template <class Visit>
    void for_each_launch(Visit visit) const {
        for (const CommandIndex index : order) {
            const auto* launch = std::get_if<command::Launch>(&commands[index].work);
            for (std::uint32_t i = 0; launch != nullptr && i < launch->launches(); ++i) visit(launch->at(i));
        }
    }

    /// Keeps the commands' arrays for `blank`, since the next list is likely to be like this one.
    void clear();
    /// An empty copy or invocation.
    template <class Work>
    Work blank() {
        Work work;
        if constexpr (std::is_base_of_v<command::HostCopy, Work>) {
            take_last(spare_copies_, work);
        } else {
            take_last(spare_invocations_, work);
        }
        return work;
    }

private:
    template <class Base>
    static void take_last(std::vector<Base>& spares, std::type_identity_t<Base>& work) {
        if (spares.empty()) return;
        work = std::move(spares.back());
        spares.pop_back();
    }

    std::vector<command::HostCopy> spare_copies_;
    std::vector<command::Invocation> spare_invocations_;
};

} // namespace ceria::detail
