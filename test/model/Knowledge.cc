#include "Knowledge.h"

#include <algorithm>

namespace ceria::model {

void Knowledge::add_failure(Id task, Id cause, bool is_cancellation) {
    failures_[task] = {cause, is_cancellation ? Truth::yes : Truth::no};
    in_order_.push_back(task);
}

void Knowledge::inherit(const Knowledge& children) {
    failures_.insert(children.failures_.begin(), children.failures_.end());
    in_order_.insert(in_order_.end(), children.in_order_.begin(), children.in_order_.end());
}

void Knowledge::learn(const std::vector<Lesson>& lessons) {
    for (const Lesson& lesson : lessons) {
        for (auto& [id, failure] : failures_) {
            if (id == lesson.cause) failure.is_told = std::max(failure.is_told, lesson.has_happened);
            if (id == lesson.cause || lesson.ended.contains(id))
                failure.is_shown = std::max(failure.is_shown, lesson.has_happened);
        }
    }
    const std::map<Id, Failure> before = failures_;
    for (const Id id : in_order_) {
        Failure& failure = failures_.at(id);
        if (failure.is_lifted == Truth::yes) continue;
        const Failure& cause = failures_.at(failure.cause);
        failure.is_lifted = std::min(cause.is_told, failure.is_shown);
        for (const Lesson& lesson : lessons) {
            if (failure.is_lifted == Truth::no || (lesson.cause != failure.cause && !lesson.ended.contains(id)))
                continue;
            if (lesson.group != 0 || before.at(failure.cause).is_lifted != Truth::yes)
                failure.keepers.insert(lesson.group);
            // The rest of a chain stays marked for the group that keeps its cause's marks.
            if (lesson.group == 0 && id != failure.cause)
                failure.keepers.insert(cause.keepers.begin(), cause.keepers.end());
        }
    }
}

void Knowledge::clear(Id task, Truth has_thrown) {
    Failure& failure = failures_.at(task);
    if (has_thrown == Truth::yes) {
        failure.is_lifted = Truth::yes;
        failure.keepers.clear();
    }
    failure.keepers.insert(0);
}

void Knowledge::release_marks_of(std::size_t group) {
    for (auto& [id, failure] : failures_) {
        if (failure.keepers.erase(group) != 0) failure.keepers.insert(0);
    }
}

Truth Knowledge::holds(Id task, std::size_t group) const {
    const Failure& failure = failures_.at(task);
    const bool may_be_kept = group != 0 && failure.keepers.contains(group);
    if (failure.is_lifted == Truth::no || (may_be_kept && failure.keepers.size() == 1)) return Truth::yes;
    return failure.is_lifted == Truth::yes && !may_be_kept ? Truth::no : Truth::maybe;
}

} // namespace ceria::model
