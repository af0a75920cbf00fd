#pragma once

#include "trace/Batch.h"

#include <boost/container/small_vector.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail::trace {

/// Works out which tasks each one follows, from the bytes that they name.
///
/// Core's edges would not do: it has none from a task that ended before the next was spawned, so they change with the
/// timing of a run. This remembers tasks that have ended, within limits that bound its memory and its time.
class Dependencies {
public:
    /// Past this many runs of bytes, the half that has gone unused for longest is forgotten.
    static constexpr std::size_t most_runs = std::size_t{1} << 17U;
    /// Of the tasks that read one run, or reduce to it, only this many of the latest are remembered.
    static constexpr std::size_t most_peers = 64;
    /// A range that covers more runs than this joins them into one.
    static constexpr std::size_t most_covered = 256;

    /// A task follows `earlier` only because both have one range as `inout`. They come from one site and read different
    /// ranges, as tasks do that each add their part to a sum. A step in time reads the same as the step before it.
    struct Update {
        TaskId earlier;
        std::uint32_t argument;
        std::uint32_t in_a_row; ///< How many such tasks have now updated the range, with no other use between them.
    };

    /// Takes the next task, and returns in order those among its siblings that it directly follows. The result lasts
    /// until the next call.
    std::span<const TaskId> add(TaskId task, TaskId parent, std::uint32_t site, std::span<const Batch::Touch> touches,
                                std::span<const TaskId> awaited);

    /// Those of the task that was added last.
    [[nodiscard]] std::span<const Update> updates() const { return updates_; }

    /// Whether it has met `most_runs`.
    [[nodiscard]] bool has_forgotten() const { return has_forgotten_; }

private:
    using Tasks = boost::container::small_vector<TaskId, 1>;
    using Key = std::pair<TaskId, std::uintptr_t>; ///< The parent of its users, and its first byte.

    /// Bytes with one history. Readers in a row are peers, and so are reducers. A writer has none.
    struct Run { // NOLINT(bugprone-exception-escape): moving a small_vector of numbers cannot throw
        std::uintptr_t end = 0;
        Batch::Use use = Batch::Use::write;
        Tasks latest;  ///< The last user and its peers.
        Tasks earlier; ///< Those whom they follow.
        // After an update: those of its `Visitor`, and as in `Update`.
        std::size_t target = 0;
        std::size_t inputs = 0;
        std::uint32_t in_a_row = 0;
    };
    /// One range of the task that is being added.
    struct Visitor {
        TaskId task;
        const Batch::Touch& touch;
        std::size_t target; ///< A hash of the task's site and of the range.
        std::size_t inputs; ///< A hash of the ranges that the task only reads.
    };
    using Runs = std::map<Key, Run>;

    Runs::iterator visit(const Visitor& visitor, Key key, std::uintptr_t end, Runs::iterator hint);
    Runs::iterator cut_at(Key key);
    void enter(Run& run, const Visitor& visitor);
    Runs::iterator join(Runs::iterator first, Runs::iterator last);
    void forget_older_half();
    void forget_hints() { hints_.fill(runs_.end()); }

    Runs runs_;
    /// Where each argument was last found. The next task's is as a rule the same run or the one after it.
    std::array<Runs::iterator, 4> hints_{runs_.end(), runs_.end(), runs_.end(), runs_.end()};
    std::vector<TaskId> found_;
    std::vector<Update> updates_;
    bool has_forgotten_ = false;
};

} // namespace ceria::detail::trace
