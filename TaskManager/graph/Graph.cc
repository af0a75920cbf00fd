#include "graph/Graph.h"

#include "graph/Bundle.h"
#include "graph/Cancellation.h"
#include "graph/Edges.h"
#include "graph/Obstacles.h"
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

Failure::Range marked_by(const Task& task, std::uintptr_t begin, std::uintptr_t end) {
    return {begin, end, task.parent == nullptr ? std::weak_ptr<Scope>() : task.parent->node.children->link()};
}

template <class Visit>
void for_each_shared_run(const Region& a, const Region& b, Visit visit) {
    for (std::uintptr_t at = a.begin; at < a.end();) {
        const std::uintptr_t edge = std::min(a.edge_after(at), b.edge_after(at));
        if (a.contains(at) && b.contains(at)) visit(Region{at, edge - at});
        at = edge;
    }
}

void mark_run(SegmentMap& memory, const Region& run, const std::shared_ptr<Failure>& failure) {
    for_each_segment(memory.cover(run), run, [&](Segment& segment) { segment.mark = failure; });
}

/// A cancelled parent's error may be the `Skipped` of a child that followed a cancelled one.
bool stems_from_cancel(const HeldError& error) {
    const std::exception_ptr origin = first_error(error.get());
    return origin && is_a<Cancelled>(origin);
}

} // namespace

Graph::Graph(CopyCounter& copies) : copies_(copies) {
    open_scope();
}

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
        if (task.parent->node.children == nullptr) task.parent->node.children = &open_scope();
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
        if (waitlist_.is_empty()) sweep(std::exchange(unswept_, {}));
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
            if (!is_marked(segment)) return memory.erase(segment);
            if (segment.mark->is_cleared()) unswept_.push_back(marked_by(task, segment.begin, segment.end));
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

std::shared_ptr<Failure> Graph::cause_to_skip(const Task& task) {
    const std::shared_ptr<Failure>* first = nullptr;
    for_each_obstacle(task, [&](const std::shared_ptr<Failure>& failure) {
        if (first == nullptr || failure->root().order < (*first)->root().order) first = &failure;
    });
    return first == nullptr ? nullptr : root_of(*first);
}

void Graph::clear_overwritten(const Task& task) {
    for (const Access& access : task.accesses) {
        if (access.writes && !access.reads) for_each_segment(access, [](Segment& segment) { segment.mark.reset(); });
    }
}

std::shared_ptr<Failure> Graph::fail(Task& task) {
    has_had_failure_ = true;
    auto failure = std::make_shared<Failure>();
    failure->task = describe(task);
    failure->error = task.error;
    failure->cause = std::move(task.failure);
    std::vector<SkipChain::Id> before;
    for_each_obstacle(task, [&](const std::shared_ptr<Failure>& earlier) {
        if (earlier->cause == failure->cause) before.push_back(earlier->link);
    });
    if (failure->cause) failure->link = failure->cause->skipped.add(failure, std::move(before));
    const bool is_member = task.is_of_bundle();
    failure->order = is_member                ? SpawnOrder{task.parent->node.serial + task.lineage.place}
                     : task.parent != nullptr ? task.lineage.order
                                              : SpawnOrder{task.node.serial};
    failure->epoch = is_member ? task.parent->epoch : task.epoch;
    failure->is_told = failure->is_cancellation = is_cancelled(task) && stems_from_cancel(task.error);
    const bool is_skipped_loop = task.loop() != nullptr && failure->cause;
    for (const Access& access : task.accesses) {
        // Only its fold can fail a task that lingers, and its other outputs may be in use by then.
        if (!access.writes || (task.node.lingers && access.mode != Mode::reduce)) continue;
        if (access.space == nullptr) failure->marked.push_back(marked_by(task, access.begin(), access.end()));
        const auto mark = [&](Segment& segment) { segment.mark = failure; };
        if (task.node.is_express) {
            for_each_segment(access.space->memory.cover_range(Footprint::of(access)), access.region(), mark);
        } else if (!is_skipped_loop) {
            for_each_segment(access, mark);
        }
    }
    if (is_skipped_loop) mark_members_outputs(task, failure);
    return failure;
}

void Graph::mark_members_outputs(const Task& loop, const std::shared_ptr<Failure>& failure) {
    for (const Bundle::Range& range : loop.bundle()->loop_ranges) {
        if (!range.writes) continue;
        SegmentMap& memory = memory_of(loop, loop.accesses[loop.bundle()->part_at(range.region.begin)]);
        for (std::size_t row = 0; row < range.region.rows; ++row) mark_run(memory, range.region.row(row), failure);
    }
}

/// A task that is put off may be older than the wait that lifted a mark, and has yet to find it.
bool Graph::is_marked(const Segment& segment) const {
    return segment.mark && (!segment.mark->is_cleared() || !waitlist_.is_empty());
}

void Graph::clear_marks(Failure& failure, std::uint64_t from) {
    if (failure.is_cleared()) return;
    failure.cleared_from = from;
    failure.lifted_from = std::min(failure.lifted_from, from);
    if (waitlist_.is_empty()) return sweep(failure.marked);
    unswept_.insert(unswept_.end(), failure.marked.begin(), failure.marked.end());
}

/// Erases the segments that only a lifted mark has kept.
void Graph::sweep(const std::vector<Failure::Range>& ranges) {
    for (const Failure::Range& range : ranges) {
        const auto sweep_scope = [&](Scope& scope) {
            for (Segment* next = scope.memory.from(range.begin); next != nullptr && next->begin < range.end;) {
                Segment& segment = *std::exchange(next, next->next);
                if (segment.users == 0 && !is_marked(segment)) scope.memory.erase(segment);
            }
        };
        if (const std::shared_ptr<Scope> children = range.scope.lock()) sweep_scope(*children);
        // A child's marks may have passed to its parent's outputs.
        sweep_scope(root());
    }
}

void Graph::close_children(Task& parent) {
    Scope& children = *std::exchange(parent.node.children, nullptr);
    const FailureLog::Failures failures = children.failures.take();
    if (parent.has(Task::late_child) && !parent.error) parent.error = timeout_error(parent, ", with its children");
    if (Failure* unseen = FailureLog::first_unseen(failures, is_cancelled(parent))) {
        // The program may ignore a cancellation, so a child's real failure takes its place.
        if (!parent.error || (stems_from_cancel(parent.error) && !unseen->root().is_cancellation))
            parent.error = unseen->error;
    }

    for (const Access& access : parent.accesses) {
        // A bundle's members have been lent its marks, so those that still hold come back from them.
        if (parent.bundle() != nullptr && access.writes)
            for_each_segment(access, [](Segment& segment) { segment.mark.reset(); });
    }
    children.memory.for_each([&](const Segment& inner) {
        if (inner.mark && !inner.mark->is_lifted()) inherit_mark(parent, inner);
    });
    parent.set_trail(trails_.join(parent.live_trail(), children.trails.take(trails_)));
    trails_.forget(children.memory);
    children.memory.clear();
    scopes_.erase(children.self);
}

/// Marks the bytes of a child's segment that the parent writes.
void Graph::inherit_mark(const Task& parent, const Segment& inner) {
    const Region marked = inner.region();
    const std::shared_ptr<Failure>& mark = inner.mark->original ? inner.mark->original : inner.mark;
    std::size_t first = 0;
    std::size_t end = parent.accesses.size();
    if (parent.bundle() != nullptr) {
        // It may have very many ranges, and they are in order.
        const auto count = [&](auto holds) {
            return std::ranges::partition_point(parent.accesses, holds) - parent.accesses.begin();
        };
        first = count([&](const Access& part) { return part.end() <= marked.begin; });
        end = count([&](const Access& part) { return part.begin() < marked.end(); });
    }
    for (std::size_t i = first; i < end; ++i) {
        const Access& access = parent.accesses[i];
        const auto pass_from = [&](const Region& output) {
            if (!access.writes || !output.meets(marked)) return;
            for_each_shared_run(marked, output, [&](const Region& run) {
                mark_run(memory_of(parent, access), {run.begin - output.begin + access.begin(), run.width}, mark);
            });
        };
        pass_from(access.region());
        if (parent.has_extras && i < parent.extras->checking.stand_ins.size())
            pass_from({parent.extras->checking.stand_ins[i], access.bytes});
    }
}

/// The members get copies of the marks, since a wait may lift the originals before the members are spawned.
void Graph::lend_marks(Task& task) {
    if (task.node.children == nullptr) task.node.children = &open_scope();
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](const Segment& segment) {
            if (!is_marked_for(task, segment)) return;
            task.has_spawned = task.family.is_ordered_by_core = true;
            const auto stand_in = std::make_shared<Failure>();
            stand_in->task = segment.mark->task;
            stand_in->error = segment.mark->error;
            stand_in->cause = root_of(segment.mark);
            stand_in->is_loss = segment.mark->is_loss;
            stand_in->original = segment.mark;
            stand_in->link = segment.mark->link;
            const Region region = segment.region();
            for (std::size_t row = 0; row < region.rows; ++row)
                mark_run(task.node.children->memory, region.row(row), stand_in);
        });
    }
}

Space* Graph::open_space(const Region& bytes, Tenure tenure, bool is_zero, const Task* parent) {
    // A fresh allocation may lie where marked memory was freed, and has nothing to do with it.
    Scope* const scope = is_zero ? nullptr : parent == nullptr ? &root() : parent->node.children;
    const std::vector<Segment*> lent = scope == nullptr ? std::vector<Segment*>() : scope->memory.meeting(bytes);
    if (std::any_of(lent.begin(), lent.end(), [](const Segment* segment) { return segment->users != 0; }))
        return nullptr;
    if (scope != nullptr && Waitlist::names(*scope, bytes)) return nullptr;

    Space& space = spaces_.emplace_back(segments_, copies_, bytes, tenure);
    space.self = std::prev(spaces_.end());
    Segment& whole = space.memory.cover(bytes);
    whole.tenure = tenure;
    whole.residence.is_zero = is_zero;
    whole.through = 0;
    for (const Segment* marked : lent) {
        if (!marked->mark || marked->mark->is_lifted()) continue;
        for_each_shared_run(marked->region(), bytes,
                            [&](const Region& run) { mark_run(space.memory, run, marked->mark); });
    }
    return &space;
}

void Graph::strip_marks() {
    for (Segment* next = root().memory.first(); next != nullptr;) {
        if (Segment& segment = *std::exchange(next, next->next); segment.users == 0) root().memory.erase(segment);
    }
    const auto strip = [](Failure& failure) {
        if (const std::exception_ptr origin = first_error(failure.error.get()); origin && !is_cerias_own(origin))
            failure.error = std::make_exception_ptr(Error(failure.error.message()));
    };
    for (Space& space : spaces_) {
        space.memory.for_each([&](const Segment& segment) {
            if (!segment.mark) return;
            strip(*segment.mark);
            strip(segment.mark->root());
        });
    }
}

void Graph::close_space(Space& space) {
    trails_.forget(space.memory);
    space.memory.clear();
    spaces_.erase(space.self);
}

} // namespace ceria::detail
