#pragma once

#include "graph/Ledgers.h"
#include "graph/Marks.h"
#include "graph/Scope.h"
#include "graph/SegmentMap.h"
#include "graph/Space.h"
#include "graph/Task.h"
#include "graph/Waitlist.h"
#include "support/Pool.h"

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Order by byte range.
class Graph {
public:
    explicit Graph(CopyCounter& copies) : copies_(copies) {}

    /// Gives a task the next serial.
    void admit(Task& task);
    /// Puts an admitted task on its segments, with an edge from each unfinished task that it must follow.
    void link(Task& task);
    /// The same, unless the Waitlist puts that off. It then returns false.
    bool link_unless_put_off(Task& task);
    Ledgers& ledgers() { return ledgers_; }

    [[nodiscard]] bool has_put_off() const { return !waitlist_.is_empty(); }
    /// Links and returns a task that was put off and may go on now, or null. Call it after each end until it is null.
    Task* link_put_off(const Task& ended);

    /// Cuts the segments that a task reads in part, so that no more bytes are moved for it than it names.
    static void make_reads_whole(Task& task) {
        for (const Access& access : task.accesses) {
            if (access.is_ordered() && access.space != nullptr && !access.has_gaps())
                access.space->memory.cover(access.region());
        }
        task.node.reads_loosely = false;
    }

    /// Cuts a run that a task reads down to its first bytes, so that no others are moved for it. The task stays a user
    /// of the rest, and so keeps its place in the order. Returns the rest, which `restore_read` needs before the end.
    [[nodiscard]] Access shorten_read(Task& task, Access& access, std::size_t bytes);
    static void restore_read(const Task& task, Access& access, const Access& rest);

    /// Notes that a task will run no kernel from now on, and that its post, if it has one, may change its outputs.
    void leave_devices(Task& task);

    /// Takes an ending task off its segments and erases those that nothing needs, with their device copies. The
    /// task's edges are the caller's to follow.
    void unlink(Task& task);

    /// The serial that the next task to be admitted will get. Any thread may ask.
    [[nodiscard]] std::uint64_t next_serial() const { return next_serial_.load(std::memory_order_relaxed); }
    Marks& marks() { return marks_; }
    [[nodiscard]] bool has_had_failure() const { return marks_.has_had_failure(); }

    /// It opens the scope if there is none yet.
    Scope& children_of(Task& parent);
    /// Drops the scope of a task whose children have all ended, once it has taken over their failures.
    void close_children(Task& parent);

    /// Starts to track the bytes of a Buffer that has been adopted. They take over the marks of the lent memory of
    /// `parent`'s children. Returns null if one of those is unfinished and names any.
    Space* open_space(const Region& bytes, Tenure tenure, const Task* parent);
    /// A list of one Space for a fresh allocation, which has nothing to do with what was there. Any thread may call it.
    [[nodiscard]] std::list<Space> make_space(const Region& bytes, Tenure tenure);
    /// Starts to track such Spaces, whose bytes are all zero, and empties the list.
    void open_zeros(std::list<Space>& fresh);
    /// No task may name it.
    void close_space(Space& space);
    std::list<Space>& spaces() { return spaces_; }

    Scope& root() { return scopes_.front(); }
    [[nodiscard]] const Scope& root() const { return scopes_.front(); }
    Scope& scope_of(const Task& task) { return task.parent == nullptr ? root() : *task.parent->node.children; }
    SegmentMap& memory_of(const Task& task, const Access& access) {
        Space* const space = access.space;
        return space != nullptr ? space->memory : scope_of(task).memory;
    }

    template <class Visit>
    void for_every_segment(Visit visit) {
        for (Scope& scope : scopes_) scope.memory.for_each(visit);
        for (Space& space : spaces_) space.memory.for_each(visit);
    }

private:
    Segment& open_first(std::list<Space>& fresh);
    Scope& open_scope();
    void follow_express(Task& task, const Access& access);
    void add_edge(Task& from, const Edge& edge);
    void add_new_edge(Task& from, Edge edge);
    void enter(Task& task, const Access& access, Segment& segment);
    void leave_scope(const Task& task, Scope& scope);
    void leave_segments(const Task& task, const Access& access, SegmentMap& memory);

    CopyCounter& copies_;
    Pool<Segment> segments_;
    std::list<Scope> scopes_;
    std::list<Space> spaces_;
    Ledgers ledgers_{spaces_, copies_};
    Waitlist waitlist_;
    Marks marks_{open_scope(), spaces_, waitlist_};
    /// Those edges to the task being linked that it may follow at once, by their places among the successors.
    std::vector<std::pair<Task*, std::size_t>> open_edges_;
    alignas(cache_line) std::atomic<std::uint64_t> next_serial_{1};
};

} // namespace ceria::detail
