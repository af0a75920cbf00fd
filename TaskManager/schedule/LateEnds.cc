#include "schedule/LateEnds.h"

#include "graph/Edges.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace ceria::detail {

namespace {

/// The manual promises 10 ms, and Core may be reminded a millisecond late.
constexpr Clock::duration longest_hold = std::chrono::milliseconds(8);
/// Half of the unfinished tasks at which a thread that spawns is held back, so that those never hold it.
constexpr std::size_t most_held_bulk = 8192;

bool is_lent(const Access& access) {
    return access.is_ordered() && access.space == nullptr;
}

/// For a task in a device's list. A native function can be followed once it has been called.
bool will_be_followable(const Task& task) {
    return task.node.is_listed || (task.kernel != nullptr && task.kernel->with_source() == nullptr &&
                                   may_be_followed(task) && task.loop() == nullptr);
}

} // namespace

bool LateEnds::may_be_held(const Task& task) {
    return task.parent == nullptr && will_be_followable(task) && !task.has_reductions() && !task.node.feeds_host &&
           std::ranges::any_of(task.accesses, is_lent);
}

void LateEnds::admit(Task& task) {
    if (task.node.is_put_off) return add_watcher(task);
    const auto is_there = [](const Access& access) {
        return is_lent(access) && !access.first->residence.holders.empty();
    };
    if (task.node.uses_copies && std::ranges::any_of(task.accesses, is_there)) ++reuses_;
}

void LateEnds::note_start(Task& task) {
    const Node& node = task.node;
    // It may have ended already. Its memory stays a task's for as long as Core is held.
    if (node.serial == 0 || node.unfinished == 0 || node.stage == Node::Stage::queued) return;
    if (node.stage != Node::Stage::running || node.device < 0 || !will_be_followable(task)) add_watcher(task);
}

void LateEnds::turn_on() {
    is_on_ = true;
    ++reuses_;
}

void LateEnds::take_look() {
    has_looked_ = false;
    ++looks_;
    looked_for_ = held_.size();
    if (!std::exchange(has_cost_, false)) return;
    if (std::exchange(reuses_at_look_, reuses_) == reuses_) is_on_ = false;
}

bool LateEnds::push(Task& task) {
    has_cost_ = true;
    held_.push_back({&task, Clock::now() + longest_hold, reuses_});
    held_bulk_ += task.bulk();
    if (held_.size() == 1) due_ = held_.front().due;
    return true;
}

Task* LateEnds::pop() {
    const Held first = held_.front();
    if (looked_for_ != 0) {
        --looked_for_;
    } else if (is_free()) {
        if (held_bulk_ <= most_held_bulk && Clock::now() < first.due) return nullptr;
        if (first.reuses == reuses_) is_on_ = false;
    }
    held_.pop_front();
    held_bulk_ -= first.task->bulk();
    due_ = held_.empty() ? never : held_.front().due;
    return first.task;
}

} // namespace ceria::detail
