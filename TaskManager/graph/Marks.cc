#include "graph/Marks.h"

#include "graph/Bundle.h"
#include "graph/Cancellation.h"
#include "graph/Obstacles.h"

#include <algorithm>

namespace ceria::detail {

namespace {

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

std::shared_ptr<Failure> Marks::cause_to_skip(const Task& task) {
    const std::shared_ptr<Failure>* first = nullptr;
    for_each_obstacle(task, [&](const std::shared_ptr<Failure>& failure) {
        if (first == nullptr || failure->root().order < (*first)->root().order) first = &failure;
    });
    return first == nullptr ? nullptr : root_of(*first);
}

bool Marks::updates_kept_mark(const Task& task) {
    bool does = false;
    for (const Access& access : task.accesses) {
        if (!access.reads || !access.writes) continue;
        for_each_segment(
            access, [&](const Segment& segment) { does = does || (segment.mark && segment.mark->keeper != nullptr); });
    }
    return does;
}

void Marks::clear_overwritten(const Task& task) {
    for (const Access& access : task.accesses) {
        if (!access.writes || access.reads) continue;
        for_each_segment(access, [&](Segment& segment) {
            const auto reads_it = [&](const Access& other) {
                return other.reads && other.region().meets(segment.region());
            };
            if (segment.mark && !(task.has_overlaps() && std::ranges::any_of(task.accesses, reads_it)))
                segment.mark.reset();
        });
    }
}

std::shared_ptr<Failure> Marks::fail(Task& task) {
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

void Marks::mark_members_outputs(const Task& loop, const std::shared_ptr<Failure>& failure) {
    for (const Bundle::Range& range : loop.bundle()->loop_ranges) {
        if (!range.writes) continue;
        SegmentMap& memory = memory_of(loop, loop.accesses[loop.bundle()->part_at(range.region.begin)]);
        for (std::size_t row = 0; row < range.region.rows; ++row) mark_run(memory, range.region.row(row), failure);
    }
}

/// A task that is put off may be older than the wait that lifted a mark, and has yet to find it.
bool Marks::is_marked(const Segment& segment) const {
    return segment.mark && (!segment.mark->is_cleared() || !waitlist_.is_empty());
}

void Marks::clear(Failure& failure, std::uint64_t from) {
    if (failure.is_cleared()) return;
    failure.cleared_from = from;
    failure.lifted_from = std::min(failure.lifted_from, from);
    if (waitlist_.is_empty()) return sweep(failure.marked);
    unswept_.insert(unswept_.end(), failure.marked.begin(), failure.marked.end());
}

bool Marks::keep(const Task& task, const Segment& segment) {
    if (!is_marked(segment)) return false;
    if (segment.mark->is_cleared()) unswept_.push_back(marked_by(task, segment.begin, segment.end));
    return true;
}

void Marks::copy(const Segment& from, const Region& bytes, SegmentMap& to) {
    if (!from.mark || from.mark->is_lifted()) return;
    for_each_shared_run(from.region(), bytes, [&](const Region& run) { mark_run(to, run, from.mark); });
}

/// Erases the segments that only a lifted mark has kept.
void Marks::sweep(const std::vector<Failure::Range>& ranges) {
    for (const Failure::Range& range : ranges) {
        const auto sweep_scope = [&](Scope& scope) {
            for (Segment* next = scope.memory.from(range.begin); next != nullptr && next->begin < range.end;) {
                Segment& segment = *std::exchange(next, next->next);
                if (segment.users == 0 && !is_marked(segment)) scope.memory.erase(segment);
            }
        };
        if (const std::shared_ptr<Scope> children = range.scope.lock()) sweep_scope(*children);
        // A child's marks may have passed to its parent's outputs.
        sweep_scope(root_);
    }
}

void Marks::take_over(Task& parent, Scope& children) {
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
        if (inner.mark && (!inner.mark->is_lifted() || inner.mark->original)) inherit_mark(parent, inner);
    });
    parent.set_trail(trails_.join(parent.live_trail(), children.trails.take(trails_)));
    trails_.forget(children.memory);
}

/// Marks the bytes of a child's segment that the parent writes.
void Marks::inherit_mark(const Task& parent, const Segment& inner) {
    const Region marked = inner.region();
    const std::shared_ptr<Failure>& mark = inner.mark->original ? inner.mark->original : inner.mark;
    std::size_t first = 0;
    std::size_t end = parent.accesses.size();
    if (parent.bundle() != nullptr) {
        // It may have very many ranges, and they are in order.
        const auto starts_before_its_end = [&](const Access& part) { return part.begin() < marked.end(); };
        first = parent.bundle()->first_part_near(marked.begin);
        end = std::ranges::partition_point(parent.accesses, starts_before_its_end) - parent.accesses.begin();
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
void Marks::lend(Task& task, Scope& members) {
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](const Segment& segment) {
            const bool holds = is_marked_for(task, segment);
            if (!holds && (!segment.mark || segment.mark->keeper == nullptr)) return;
            task.has_spawned = task.family.is_ordered_by_core = true;
            const auto stand_in = std::make_shared<Failure>();
            stand_in->task = segment.mark->task;
            stand_in->error = segment.mark->error;
            stand_in->cause = root_of(segment.mark);
            stand_in->is_loss = segment.mark->is_loss;
            stand_in->original = segment.mark;
            stand_in->link = segment.mark->link;
            // One that holds only for another group stops no member, and comes back unless one overwrites it.
            if (!holds) {
                stand_in->lifted_from = 0;
                stand_in->keeper = segment.mark->keeper;
            }
            const Region region = segment.region();
            for (std::size_t row = 0; row < region.rows; ++row) mark_run(members.memory, region.row(row), stand_in);
        });
    }
}

void Marks::strip() {
    for (Segment* next = root_.memory.first(); next != nullptr;) {
        if (Segment& segment = *std::exchange(next, next->next); segment.users == 0) root_.memory.erase(segment);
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

} // namespace ceria::detail
