#include "schedule/Awareness.h"

#include "support/Pruning.h"

#include <functional>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

/// A post has taken this error. That covers its cause, and the skipped tasks that led from one to the other.
void count_as_handled(const std::shared_ptr<Failure>& failure) {
    failure->root().is_seen = failure->root().is_known = true;
    failure->is_seen = true;
    if (failure->cause) failure->cause->skipped.see_up_to(failure->link);
}

} // namespace

Trail Awareness::trail_before(const Task& task) {
    FailureTrails& trails = graph_.marks().trails();
    if (trails.is_empty()) return Trail::none;
    // Until its end, a task has the trail of its children.
    Trail trail = trails.join(Trail::none, task.live_trail());
    for (const Access& access : task.accesses) {
        if (access.is_ordered())
            trail = trails.join(trail, trails.pick_up(graph_.memory_of(task, access), access.region(), access.writes));
    }
    for (const Task* awaited : task.waits()) trail = trails.join(trail, awaited->live_trail());
    return trail;
}

void Awareness::end(Task& task) {
    Trail trail = trail_before(task);
    const bool is_internal = task.internal_work() != InternalWork::none;
    if (task.error && !is_internal) {
        if (task.has_extras && task.extras->error_is_handled) {
            count_as_handled(task.failure);
            task.failure->is_told = true;
            lift(task.failure, task.living_group(), task.extras->first_after_post);
        } else {
            trail = graph_.marks().trails().extend(trail, task.failure);
            has_trails_ = true;
        }
    }
    task.set_trail(trail);
    // An internal task is no task of the program's, so it passes no order on.
    if (trail == Trail::none || is_internal) return;
    for (const Access& access : task.accesses) {
        if (access.is_ordered())
            graph_.marks().trails().leave(graph_.memory_of(task, access), access.region(), access.writes, trail);
    }
}

void Awareness::show(Trail trail, Group* posts_group) {
    for (const std::shared_ptr<Failure>& failure : graph_.marks().trails().take(trail)) {
        if (Failure& root = failure->root(); root.is_told) {
            lift(failure, posts_group, graph_.next_serial());
        } else {
            push_pruning(root.shown, failure, std::mem_fn(&std::weak_ptr<Failure>::expired));
        }
    }
    has_trails_ = !graph_.marks().trails().is_empty();
}

void Awareness::tell(const std::shared_ptr<Failure>& failure, Group* posts_group) {
    const std::shared_ptr<Failure>& root = root_of(failure);
    root->is_told = true;
    lift(root, posts_group, graph_.next_serial());
    for (const std::weak_ptr<Failure>& shown : std::exchange(root->shown, {})) {
        if (const std::shared_ptr<Failure> alive = shown.lock()) lift(alive, posts_group, graph_.next_serial());
    }
}

void Awareness::throw_from_wait(const std::shared_ptr<Failure>& failure) {
    failure->is_seen = true;
    failure->root().is_known = true;
    graph_.marks().clear(*failure, graph_.next_serial());
    tell(failure);
}

void Awareness::begin_post(Task& task) {
    task.extras->first_after_post = graph_.next_serial();
    if (task.failure) tell(task.failure, task.living_group());
    show(trail_before(task), task.living_group());
}

/// What a post lifts still holds for the post's group, and so does the rest of that chain, whoever lifts it.
void Awareness::lift(const std::shared_ptr<Failure>& failure, Group* posts_group, std::uint64_t from) {
    if (failure->is_lifted()) return;
    const Failure& root = failure->root();
    Group* const keeper = posts_group != nullptr || root.is_cleared() ? posts_group : root.keeper;
    if (keeper == nullptr) return graph_.marks().clear(*failure, from);
    failure->lifted_from = from;
    failure->keeper = keeper;
    push_pruning(keeper->kept_marks, failure, std::mem_fn(&std::weak_ptr<Failure>::expired));
    keeper->has_failures = true;
}

} // namespace ceria::detail
