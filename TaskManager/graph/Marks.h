#pragma once

#include "graph/Failure.h"
#include "graph/FailureTrails.h"
#include "graph/Scope.h"
#include "graph/Task.h"

#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

/// The marks that failures leave on a graph's segments.
class Marks {
public:
    Marks(Scope& root, std::list<Space>& spaces, const Waitlist& waitlist)
        : root_(root), spaces_(spaces), waitlist_(waitlist) {}

    /// While this is false nothing is marked, so callers can skip looking for marks.
    [[nodiscard]] bool has_had_failure() const { return has_had_failure_; }
    FailureTrails& trails() { return trails_; }

    /// The failure that keeps a task from running, or null. Its predecessors must all be listed or ended.
    static std::shared_ptr<Failure> cause_to_skip(const Task& task);
    /// Whether it reads and writes bytes whose mark may hold for another group. Only a bundle's members can tell if
    /// that mark is to stay.
    static bool updates_kept_mark(const Task& task);
    /// Clears the marks on bytes that a starting task overwrites and does not read.
    static void clear_overwritten(const Task& task);
    /// Marks those of `bytes` that a segment has, if its mark still holds, in other memory.
    static void copy(const Segment& from, const Region& bytes, SegmentMap& to);

    /// Records an ending task's error, and marks its outputs.
    std::shared_ptr<Failure> fail(Task& task);
    /// Marks bytes whose value a device has lost, though no task failed.
    void mark(Segment& segment, std::shared_ptr<Failure> failure) {
        has_had_failure_ = true;
        segment.mark = std::move(failure);
    }
    /// Lifts a failure's marks from lent memory, for the tasks from that serial on.
    void clear(Failure& failure, std::uint64_t from);
    /// Whether a lent segment that its last task is leaving must stay, for the sake of its mark.
    bool keep(const Task& task, const Segment& segment);
    /// Call it once no task is put off any more.
    void sweep_lifted() { sweep(std::exchange(unswept_, {})); }

    /// For a task whose children have all ended. An error of theirs that nobody saw becomes its own, it takes over
    /// their trails, and marks that still hold pass to its outputs. A bundle takes no error, and its outputs have just
    /// the marks that its members left.
    void take_over(Task& parent, Scope& children);
    /// Copies the marks on a bundle's ranges into the scope of the members that it is about to spawn.
    static void lend(Task& task, Scope& members);

    /// Drops the marks on lent memory, and replaces the program's exceptions in those on Buffers by their text. Call it
    /// at the manager's end: an exception may hold a Buffer, which would keep the manager's state alive for ever.
    void strip();

private:
    SegmentMap& memory_of(const Task& task, const Access& access) {
        return (task.parent == nullptr ? root_ : *task.parent->node.children).memory_of(access);
    }
    [[nodiscard]] bool is_marked(const Segment& segment) const;
    void sweep(const std::vector<Failure::Range>& ranges);
    /// For a skipped loop, whose own ranges may take in bytes that no member writes.
    void mark_members_outputs(const Task& loop, const std::shared_ptr<Failure>& failure);
    void inherit_mark(const Task& parent, const Segment& inner);

    Scope& root_;
    std::list<Space>& spaces_;
    const Waitlist& waitlist_;
    FailureTrails trails_;
    std::vector<Failure::Range> unswept_; ///< Bytes whose lifted marks are kept for tasks that are put off.
    bool has_had_failure_ = false;
};

} // namespace ceria::detail
