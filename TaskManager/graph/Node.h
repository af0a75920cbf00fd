#pragma once

#include <boost/container/small_vector.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ceria::detail {

struct Scope;
struct Task;

/// Counts the commands of a device's lists, and wraps round. A stale one can at worst add a needless edge.
using CommandNumber = std::uint32_t;
using CommandNumbers = boost::container::small_vector<CommandNumber, 2>;

inline std::span<const CommandNumber> span_of(const CommandNumbers& numbers) {
    return {numbers.data(), numbers.size()};
}

struct Edge {
    Task* task;
    /// On the host, the successor must see its predecessor's end in Core, since only that settles whether it runs.
    bool is_strict = false;
    /// The successor may be handed to the predecessor's workers before the predecessor has ended.
    bool is_followed = false;
    /// Both reduce to the same bytes, so it orders their folds and nothing else. It counts in `Folding::unfolded`.
    bool is_fold = false;
    /// The successor cannot do with a predecessor that has run and still waits for a fold.
    bool needs_end = false;
    bool is_early = false; ///< It has let the successor start, and counts in `Node::lingering` or as a fold.
};

/// A task's place in the graph. Only Core touches it.
struct Node {
    enum class Stage : std::uint8_t {
        waiting,    ///< For predecessors.
        queued,     ///< In one of Core's queues: to be started, or for a build, a transfer or room.
        running,    ///< With a worker.
        done,       ///< Back from its worker, but a child or a predecessor has yet to end.
        concluding, ///< In one of Core's queues again, on its way to its end.
    };
    static constexpr std::int16_t no_device = -1;
    static constexpr std::int16_t no_chain = -2;
    static constexpr std::int16_t on_host = -3;
    static constexpr std::size_t most_entries = 8;

    /// Its place in spawn order, from 1. It is 0 before admission and after the end, so a (task, serial) pair tells
    /// whether a pooled task is still the one meant.
    std::uint64_t serial = 0;
    std::uint64_t newest_successor = 0; ///< The serial of the last task to get an edge from it that is no fold.
    /// In a device's lists, its own commands; before that, those of the predecessors that it follows there.
    CommandNumbers commands;
    std::uint32_t weight = 0;     ///< The entries that linking it added to the graph.
    std::uint32_t unfinished = 0; ///< Predecessors that hold up its start.
    std::uint32_t lingering = 0;  ///< Other predecessors, which have run and wait for folds. They hold up only its end.
    std::uint32_t unlisted = 0;   ///< Unfinished ones whose edge is not followed.
    /// The one device whose lists took its predecessors, `no_device` if none did, or `no_chain` if it must wait for
    /// them all to end.
    std::int16_t chain = no_device;
    std::int16_t device = no_device; ///< Where it was placed, which may be `on_host`.
    Stage stage = Stage::waiting;
    bool is_listed = false;  ///< With a device or a relay, where successors may follow without waiting for its end.
    bool lingers = false;    ///< It has run and succeeded, and only a fold keeps it from ending.
    bool is_put_off = false; ///< On the waitlist.
    bool is_extra = false;   ///< The waitlist let it into a crowded scope, since it follows no task.
    bool feeds_host = false;
    bool owes_later = false;    ///< Its list does not write its outputs back, so it sees to that when it comes to end.
    bool uses_copies = false;   ///< It counts among its segments' `device_users`.
    bool reads_loosely = false; ///< It may be among some segments' `partial_reads`.
    bool is_awaited = false;    ///< A thread sleeps until it ends.
    bool watches_ends = false;  ///< It counts among the watchers of `LateEnds`.
    bool is_express = false;    ///< See `ExpressLane`.
    bool counts_as_listed = false; ///< Among the users of its Buffers.
    bool may_end_late = false;     ///< It is in a list, and may not end when that has completed.
    Scope* children = nullptr;
    boost::container::small_vector<Edge, 2> successors;
    /// For its first arguments, the entries of their Buffers' ledgers that are likely theirs. They may be stale.
    std::array<std::uint32_t, most_entries> entries{};

    /// Before it is listed. Once its predecessors have all ended, what it noted of them may be of another device.
    [[nodiscard]] std::span<const CommandNumber> followed_commands() const {
        return span_of(commands).first(unfinished != 0 ? commands.size() : 0);
    }
    /// Returns false if they have all ended. Else it will be started again once they have.
    bool wait_for_predecessors() {
        if (unfinished == 0) return false;
        chain = no_chain;
        stage = Stage::waiting;
        return true;
    }
    void restart() {
        commands.clear();
        weight = unfinished = lingering = unlisted = 0;
        chain = device = no_device;
        stage = Stage::waiting;
        is_listed = lingers = is_extra = feeds_host = owes_later = reads_loosely = is_awaited = watches_ends = false;
        is_express = counts_as_listed = may_end_late = uses_copies = false;
        successors.clear();
        // A pooled task would otherwise keep the largest list that it ever had.
        if (successors.capacity() > 16) successors.shrink_to_fit();
        if (commands.capacity() > 16) commands.shrink_to_fit();
    }
};

} // namespace ceria::detail
