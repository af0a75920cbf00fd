#include "schedule/Completions.h"

#include "graph/Edges.h"

#include <algorithm>

namespace ceria::detail {

void Completions::admit(Task& task) {
    if (task.group != nullptr) ++task.group->admitted;
    // A child needs no epoch: its parent ends after it.
    if (task.parent != nullptr) return;
    if (task.epoch == 0) {
        task.epoch = first_epoch_ + unfinished_.size() - 1;
        ++unfinished_.back();
    } else {
        ++unfinished_[task.epoch - first_epoch_];
    }
}

void Completions::follow_group(Task& task) {
    int& priority = task.extras->priority;
    if (task.group != nullptr && priority > task.group->priority) task.group->priority = priority;
    const auto* const continuation = task.as<role::Continuation>();
    if (continuation == nullptr) return;
    for (const Task* awaited : task.waits()) priority = std::max(priority, awaited->priority());
    Group* const group = continuation->group;
    if (group == nullptr) return;
    priority = group->priority;
    if (group->ended == group->admitted) return;
    group->continuation = &task;
    ++task.node.unfinished;
    ++task.node.unlisted;
}

Task* Completions::take_continuation(Group& group) {
    if (group.continuation == nullptr || group.ended != group.admitted) return nullptr;
    drop(Edge{group.continuation});
    return std::exchange(group.continuation, nullptr);
}

bool Completions::close_epoch() {
    unfinished_.push_back(0);
    return drop_drained_epochs();
}

bool Completions::drop_drained_epochs() {
    const std::uint64_t before = first_epoch_;
    for (; unfinished_.front() == 0 && unfinished_.size() > 1; unfinished_.erase(unfinished_.begin())) ++first_epoch_;
    if (first_epoch_ == before) return false;
    drained_.store(first_epoch_ - 1, std::memory_order_release);
    return true;
}

void Completions::log(const Task& task) {
    Group* const own = task.living_group();
    if (const Trail trail = task.live_trail(); trail != Trail::none) {
        if (task.parent != nullptr) graph_.scope_of(task).trails.add(graph_.marks().trails(), trail, 0);
        for (Group* group : {own, task.parent == nullptr ? &ungrouped_ : nullptr}) {
            if (group == nullptr) continue;
            group->trails.add(graph_.marks().trails(), trail, task.epoch);
            group->has_failures = true;
        }
    }
    if (!task.error) return;
    if (auto* const replay = task.parent == nullptr ? nullptr : task.parent->as<role::Replay>())
        replay->failures.push_back(task.failure);
    const bool is_child = task.parent != nullptr && !task.is_of_bundle();
    if (is_child) graph_.scope_of(task).failures.add(task.failure);
    if (own == nullptr && is_child) return;
    Group& group = own != nullptr ? *own : ungrouped_;
    group.log.add(task.failure);
    group.has_failures = true;
}

bool Completions::count_end(Group* group, std::uint64_t epoch) {
    bool finishes_wait = false;
    if (group != nullptr && group->is_limited()) {
        --group->in_flight;
        finishes_wait = true;
    }
    if (group != nullptr && ++group->ended == group->admitted) {
        group->drained_at.store(group->ended, std::memory_order_release);
        finishes_wait = true;
    }
    if (epoch != 0 && --unfinished_[epoch - first_epoch_] == 0 && drop_drained_epochs()) finishes_wait = true;
    return finishes_wait;
}

HeldError Completions::report(Group& group, std::uint64_t last_epoch, bool counts_cancellations) {
    group.reported = group.log.take(last_epoch);
    const Failure* first = FailureLog::first_unseen(group.reported, counts_cancellations);
    for (const std::shared_ptr<Failure>& failure : group.reported) {
        if (!failure->is_seen) awareness_.throw_from_wait(failure);
    }
    awareness_.show(group.trails.take(graph_.marks().trails(), last_epoch));
    clear_kept_marks(group);
    group.has_failures = !group.log.is_empty() || !group.reported.empty() || !group.trails.is_empty();
    return first == nullptr ? nullptr : first->error;
}

void Completions::clear_kept_marks(Group& group) {
    for (const std::weak_ptr<Failure>& kept : std::exchange(group.kept_marks, {})) {
        if (const std::shared_ptr<Failure> failure = kept.lock()) graph_.marks().clear(*failure, graph_.next_serial());
    }
}

void Completions::dissolve(Group& group) {
    group.reported.clear();
    group.has_failures = false;
}

} // namespace ceria::detail
