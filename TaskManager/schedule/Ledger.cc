#include "schedule/Ledger.h"

namespace ceria::detail {

namespace {

Group* living_group_of(const Task& task) {
    return task.group != nullptr && task.group->generation == task.group_generation ? task.group : nullptr;
}

} // namespace

void Ledger::admit(Task& task) {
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

bool Ledger::close_epoch() {
    unfinished_.push_back(0);
    return drop_drained_epochs();
}

bool Ledger::drop_drained_epochs() {
    const std::uint64_t before = first_epoch_;
    for (; unfinished_.front() == 0 && unfinished_.size() > 1; unfinished_.erase(unfinished_.begin())) ++first_epoch_;
    if (first_epoch_ == before) return false;
    drained_.store(first_epoch_ - 1, std::memory_order_release);
    return true;
}

void Ledger::log(const Task& task) {
    const bool is_child = task.parent != nullptr && !task.is_of_bundle();
    if (is_child) graph_.scope_of(task).failures.add(task.failure);
    Group* const own = living_group_of(task);
    if (own == nullptr && is_child) return;
    Group& group = own != nullptr ? *own : ungrouped_;
    group.log.add(task.failure);
    group.has_failures = true;
}

void Ledger::inherit(const Task& parent, const FailureLog::Failures& failures) {
    Group* const group = living_group_of(parent);
    if (group == nullptr || failures.empty()) return;
    group->marking.insert(group->marking.end(), failures.begin(), failures.end());
    group->has_failures = true;
}

bool Ledger::count_end(Group* group, std::uint64_t epoch) {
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

void Ledger::see(Failure& failure) {
    failure.is_seen = true;
    failure.root().is_known = true;
    graph_.clear_marks(failure);
}

std::exception_ptr Ledger::report(Group& group, std::uint64_t last_epoch, bool counts_cancellations) {
    group.reported = group.log.take(last_epoch);
    const Failure* first = FailureLog::first_unseen(group.reported, counts_cancellations);
    std::erase_if(group.marking, [](const auto& failure) { return failure.use_count() == 1; });
    for (const std::shared_ptr<Failure>& failure : group.reported) {
        if (!failure->is_seen) see(*failure);
        if (!failure->is_cleared() && &group != &ungrouped_) group.marking.push_back(failure);
    }
    group.has_failures = !group.log.is_empty() || !group.reported.empty() || !group.marking.empty();
    return first == nullptr ? nullptr : first->report.error;
}

void Ledger::dissolve(Group& group) {
    for (const std::shared_ptr<Failure>& failure : group.marking) graph_.clear_marks(*failure);
    group.marking.clear();
    group.reported.clear();
    group.has_failures = false;
}

} // namespace ceria::detail
