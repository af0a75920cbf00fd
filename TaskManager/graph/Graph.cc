#include "graph/Graph.h"

#include "graph/Bundle.h"
#include "graph/Edges.h"
#include "graph/SegmentJoiner.h"
#include "support/Pruning.h"

#include <algorithm>
#include <iterator>

namespace ceria::detail {

namespace {

bool is_internal_for_devices(const Task& task) {
    return task.internal_work() == InternalWork::set_through ||
           (task.internal_work() == InternalWork::prefetch && task.places() != host_place);
}

/// Past this many segments in all, idle ones are joined at once. They take 32 MiB.
constexpr std::size_t most_kept_segments = std::size_t{1} << 17U;
constexpr std::size_t most_unjoined_segments = 16;

/// Gives an access its segments. Returns how many reader entries that has duplicated.
[[gnu::noinline]] std::uint32_t cover(SegmentMap& memory, Task& task, Access& access, std::size_t stream) {
    const std::size_t before = memory.readers_copied();
    if (access.space != nullptr && !access.writes && !access.has_gaps() && !task.has_overlaps() &&
        memory.allows_partial_reads() && task.bundle() == nullptr && task.internal_work() == InternalWork::none) {
        memory.cover_loosely(task, access, stream);
    } else if (access.space != nullptr && memory.has_rectangles() && access.region() == access.space->bytes) {
        access.first = memory.first(); // All of a Buffer cuts nothing.
    } else {
        access.first = &memory.cover_range(Footprint::of(access), stream);
    }
    return static_cast<std::uint32_t>(memory.readers_copied() - before);
}

inline void leave(const Task& task, Segment& segment) {
    if (segment.writer == &task) segment.writer = nullptr;
    segment.device_users -= task.node.uses_copies ? 1 : 0;
    --segment.users;
}

/// Slices of several sizes would cut a Buffer again as soon as it was joined, so a short run of segments is left as it
/// is, but for a try now and then. Returns false, having done nothing, if they are to be joined.
bool leave_few_segments(const Task& task, const Access& access) {
    SegmentMap& memory = access.space->memory;
    if (access.has_gaps() || memory.has_rectangles()) return false;
    Segment* last = access.first;
    std::size_t steps = 0;
    for (const std::uintptr_t end = access.end(); last->end < end; last = last->next) {
        if (++steps == most_unjoined_segments) return false;
    }
    if (memory.is_due_for_joining(steps, most_unjoined_segments * most_unjoined_segments)) return false;
    for (Segment *segment = access.first, *const end = last->next; segment != end; segment = segment->next)
        leave(task, *segment);
    return true;
}

/// The same for a Buffer that is named in boxes, whose faces overlap and would be cut again at each step.
bool leave_among_boxes(const Task& task, const Access& access, const CopyCounter& copies) {
    SegmentMap& memory = access.space->memory;
    const bool is_box = access.is_box() && access.has_gaps();
    if (!is_box && !memory.awaits_boxes()) return false;
    for_each_segment(access, [&](Segment& segment) {
        leave(task, segment);
        if (access.has_gaps()) --segment.tile_users;
    });
    if (is_box && memory.is_due_for_joining(0)) SegmentJoiner(memory, copies).join_idle();
    return true;
}

} // namespace

Scope& Graph::open_scope() {
    Scope& scope = scopes_.emplace_back(segments_, copies_);
    scope.self = std::prev(scopes_.end());
    return scope;
}

void Graph::admit(Task& task) {
    task.node.serial = next_serial();
    // If its members fail, they take these places in the order of failures.
    const Bundle* const bundle = task.bundle();
    next_serial_.store(task.node.serial + 1 + (bundle == nullptr ? 0 : bundle->members.size()),
                       std::memory_order_relaxed);
    if (task.parent != nullptr) {
        task.lineage.serial.store(task.node.serial, std::memory_order_relaxed);
        children_of(*task.parent);
    }
    ++scope_of(task).unfinished;
}

bool Graph::link_unless_put_off(Task& task) {
    Scope& scope = scope_of(task);
    if (waitlist_.may_hold_back(scope.crowd) && !waitlist_.lets_through(task, scope)) return false;
    link(task);
    return true;
}

Task* Graph::link_put_off(const Task& ended) {
    while (Task* const task = waitlist_.next_woken(scope_of(ended))) {
        if (!waitlist_.lets_through(*task, scope_of(*task))) continue;
        link(*task);
        if (waitlist_.is_empty()) marks_.sweep_lifted();
        return task;
    }
    return nullptr;
}

[[gnu::always_inline]] inline void Graph::add_edge(Task& from, const Edge& edge) {
    // A task that crosses several segments mostly meets the same predecessors in each.
    const bool is_plain = !edge.is_strict && !edge.is_fold && !edge.needs_end;
    if (is_plain && from.node.newest_successor == edge.task->node.serial) return;
    add_new_edge(from, edge);
}

void Graph::add_new_edge(Task& from, Edge edge) {
    auto& successors = from.node.successors;
    Task& to = *edge.task;
    if (&from == &to) return;
    // Tasks are linked one at a time, so a repeated edge is among the last two: one for folds, and one for all else.
    const bool may_repeat = edge.is_fold || std::exchange(from.node.newest_successor, to.node.serial) == to.node.serial;
    for (const Edge* last = successors.data() + successors.size();
         may_repeat && last != successors.data() && (--last)->task == &to;) {
        if (last->is_fold != edge.is_fold) continue;
        Edge& same = successors[last - successors.data()];
        same.is_strict |= edge.is_strict;
        same.needs_end |= edge.needs_end;
        return;
    }
    edge.needs_end |= needs_ends(to);
    ++to.node.unfinished;
    ++to.node.unlisted;
    // A copy with a count sends for its bytes once it knows which it needs.
    if (!to.node.uses_copies && to.as<role::CountedCopy>() == nullptr) from.node.feeds_host = true;
    // How any other edge is followed depends on what the task's later arguments may add to it.
    if (!edge.is_fold && is_plainly_listed(from)) {
        follow_on_device(from, edge);
    } else if (from.node.is_listed || from.node.lingers || edge.is_fold) {
        open_edges_.emplace_back(&from, successors.size());
    }
    successors.emplace_back(edge);
}

/// Orders a task that is being linked after the users of one of its segments, and makes it one of them.
[[gnu::always_inline]] inline void Graph::enter(Task& task, const Access& access, Segment& segment) {
    ++segment.users;
    ++task.node.weight;
    // If only host code still names the bytes, it may have freed or refilled them as its last act.
    if (segment.tenure == Tenure::lent && task.node.uses_copies && segment.device_users == 0 &&
        !segment.residence.holders.empty()) [[unlikely]]
        copies_.forget_if_home(segment);
    segment.device_users += task.node.uses_copies ? 1 : 0;
    const bool reduces = access.mode == Mode::reduce;
    // Starting an `overwrite` lifts the marks on its bytes, so the writer before it must have left its own.
    if (segment.writer != nullptr) {
        add_edge(*segment.writer, {.task = &task,
                                   .is_strict = !access.reads,
                                   .is_fold = reduces && segment.is_reduced,
                                   .needs_end = segment.is_reduced});
    }
    if (!access.writes) {
        return push_pruning(segment.readers, {&task, task.node.serial},
                            [](const Segment::Reader& reader) { return has_ended(reader); });
    }
    for (const Segment::Reader& reader : segment.readers) {
        if (!has_ended(reader)) add_edge(*reader.task, {&task});
    }
    segment.readers.clear();
    segment.writer = &task;
    segment.is_reduced = reduces;
}

[[gnu::noinline]] void Graph::follow_express(Task& task, const Access& access) {
    ledgers_.close(*access.space);
    // They end in order, so one edge will do.
    if (Task* const last = ledgers_.follow(access, task.node.commands)) add_edge(*last, {&task});
}

void Graph::link(Task& task) {
    Scope& scope = scope_of(task);
    Node& node = task.node;
    node.uses_copies = task.may_use_device() || is_internal_for_devices(task);
    if (task.may_relay) task.relay.restart();

    std::size_t stream = 0;
    for (Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        if (Space* const space = access.space) {
            if (space->users.all++ == 0) space->users.devices = 0;
            if (space->openings != 0) follow_express(task, access);
        }
        SegmentMap& memory = scope.memory_of(access);
        access.first = access.has_gaps() ? nullptr : memory.find_run(access.begin(), access.bytes, stream);
        if (access.first == nullptr) node.weight += cover(memory, task, access, stream);
        ++stream;
        ++access.first->starts;
        if (access.has_gaps()) for_each_segment(access, [](Segment& segment) { ++segment.tile_users; });
        for_each_segment(access, [&](Segment& segment) { enter(task, access, segment); });
    }
    for (Task* awaited : task.waits()) {
        // A post may adopt the arrays of the tasks that it waited for, so those must have left their segments.
        if (awaited->node.serial != 0)
            add_edge(*awaited, {.task = &task, .is_strict = task.has_post(), .needs_end = true});
    }

    node.weight += node.unfinished;
    for (const auto& [earlier, place] : open_edges_) follow(*earlier, earlier->node.successors[place]);
    open_edges_.clear();
    scope.crowd.entries += node.weight;
    if (node.is_extra) scope.crowd.extra_entries += node.weight;
}

Access Graph::shorten_read(Task& task, Access& access, std::size_t bytes) {
    if (task.node.reads_loosely) make_reads_whole(task);
    SegmentMap& memory = memory_of(task, access);
    Access rest = access;
    rest.data += bytes;
    rest.bytes -= bytes;
    rest.first = &memory.cover(rest.region());
    access.bytes = bytes;
    ++rest.first->starts;
    if (task.node.uses_copies) for_each_segment(rest, [](Segment& segment) { --segment.device_users; });
    return rest;
}

void Graph::restore_read(const Task& task, Access& access, const Access& rest) {
    if (task.node.uses_copies) for_each_segment(rest, [](Segment& segment) { ++segment.device_users; });
    --rest.first->starts;
    access.bytes += rest.bytes;
}

void Graph::leave_devices(Task& task) {
    const bool used_copies = std::exchange(task.node.uses_copies, false);
    if (!used_copies && !task.has_post()) return;
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](Segment& segment) {
            if (used_copies) --segment.device_users;
            if (access.writes && task.has_post()) copies_.forget_if_home(segment);
        });
    }
}

void Graph::unlink(Task& task) {
    Scope& scope = scope_of(task);
    --scope.unfinished;
    if (!task.node.is_express) leave_scope(task, scope);
    if (!waitlist_.is_empty()) waitlist_.wake_behind(task);
    task.node.serial = 0;
}

void Graph::leave_scope(const Task& task, Scope& scope) {
    scope.crowd.entries -= task.node.weight;
    if (task.node.is_extra) scope.crowd.extra_entries -= task.node.weight;
    const bool keeps_idle = segments_.taken() <= most_kept_segments;
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        if (Space* const space = access.space) {
            --space->users.all;
            space->users.listed -= task.node.counts_as_listed ? 1 : 0;
        }
        Segment& first = *access.first;
        --first.starts;
        const bool is_lent = first.tenure == Tenure::lent;
        if (first.holds_all_of(access) && (is_lent ? !first.mark : keeps_idle)) {
            leave(task, first);
            // A Buffer's slice keeps its segment, since the next round of tasks is likely to name it again.
            if (is_lent && first.users == 0) scope.memory.erase(first);
        } else if (is_lent || !keeps_idle ||
                   !(leave_few_segments(task, access) || leave_among_boxes(task, access, copies_))) {
            leave_segments(task, access, scope.memory_of(access));
        }
    }
}

void Graph::leave_segments(const Task& task, const Access& access, SegmentMap& memory) {
    // Neighbours in the list are joined on the way, which is all that runs need. Rectangles are joined afterwards.
    const bool is_among_rectangles = memory.has_rectangles();
    SegmentJoiner joiner(memory, copies_);
    Segment* kept = nullptr;
    std::size_t visited = 0;
    bool is_whole = true;
    for_each_segment(access, [&](Segment& segment) {
        ++visited;
        leave(task, segment);
        if (access.has_gaps()) --segment.tile_users;
        if (segment.users == 0 && segment.tenure == Tenure::lent) {
            is_whole = false;
            if (!marks_.keep(task, segment)) return memory.erase(segment);
            copies_.forget(segment.residence);
            segment.readers.clear();
        }
        if (kept == nullptr || kept->next != &segment || !joiner.join_next(*kept)) kept = &segment;
    });
    if (kept == nullptr) return;

    Segment& first = *access.first;
    if (is_among_rectangles && visited > 1) {
        if (is_whole && joiner.join_region(first, access.region())) kept = &first;
        if (access.space != nullptr && memory.is_due_for_joining(visited - 1)) return joiner.join_idle();
    }
    if (access.space == nullptr) return;
    if (kept->users == 0) joiner.join_next(*kept);
    if (first.users == 0 && first.previous != nullptr) joiner.join_next(*first.previous);
}

void Graph::close_children(Task& parent) {
    Scope& children = *std::exchange(parent.node.children, nullptr);
    marks_.take_over(parent, children);
    children.memory.clear();
    scopes_.erase(children.self);
}

Scope& Graph::children_of(Task& parent) {
    if (parent.node.children == nullptr) parent.node.children = &open_scope();
    return *parent.node.children;
}

std::list<Space> Graph::make_space(const Region& bytes, Tenure tenure) {
    std::list<Space> fresh;
    fresh.emplace_back(segments_, copies_, bytes, tenure);
    fresh.front().self = fresh.begin();
    return fresh;
}

/// Returns its one segment.
Segment& Graph::open_first(std::list<Space>& fresh) {
    Space& space = fresh.front();
    spaces_.splice(spaces_.end(), fresh, fresh.begin());
    Segment& whole = space.memory.cover(space.bytes);
    whole.tenure = space.tenure;
    whole.through = 0;
    return whole;
}

void Graph::open_zeros(std::list<Space>& fresh) {
    while (!fresh.empty()) {
        Residence& residence = open_first(fresh).residence;
        residence.is_zero = residence.is_blank_on_host = true;
    }
}

Space* Graph::open_space(const Region& bytes, Tenure tenure, const Task* parent) {
    Scope* const scope = parent == nullptr ? &root() : parent->node.children;
    const std::vector<Segment*> lent = scope == nullptr ? std::vector<Segment*>() : scope->memory.meeting(bytes);
    if (std::any_of(lent.begin(), lent.end(), [](const Segment* segment) { return segment->users != 0; }))
        return nullptr;
    if (scope != nullptr && Waitlist::names(*scope, bytes)) return nullptr;

    std::list<Space> fresh = make_space(bytes, tenure);
    Space& space = fresh.front();
    open_first(fresh);
    for (const Segment* segment : lent) Marks::copy(*segment, bytes, space.memory);
    return &space;
}

void Graph::close_space(Space& space) {
    marks_.trails().forget(space.memory);
    space.memory.clear();
    spaces_.erase(space.self);
}

} // namespace ceria::detail
