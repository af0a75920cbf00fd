#include "Errors.h"

#include <algorithm>
#include <utility>

namespace ceria::model {

bool has_certain(const Obstacles& obstacles) {
    return std::ranges::any_of(obstacles, [](const auto& entry) { return entry.second == Truth::yes; });
}

void Errors::add_task(Id id) {
    spawned_.push_back(id);
    if (is_overlooked_) may_show(world_.endings[id].trail);
    if (world_.endings[id].task->post == Post::takes_error) unfinished_posts_.push_back(id);
}

void Errors::learn(const Lesson& lesson) {
    std::vector<Lesson> lessons = run_posts(lesson.ended);
    lessons.push_back(lesson);
    knowledge_.learn(lessons);
}

/// One by one, since it may see one task's end before another's post has run.
void Errors::learn_ends(const std::vector<Id>& tasks) {
    std::set<Id> rest;
    for (const Id id : tasks) {
        const std::set<Id>& trail = world_.endings[id].trail;
        if (std::ranges::includes(shown_by_done_, trail)) continue;
        shown_by_done_.insert(trail.begin(), trail.end());
        if (unfinished_posts_.empty()) {
            rest.insert(trail.begin(), trail.end());
        } else {
            learn({trail});
        }
    }
    learn({rest});
}

std::vector<Lesson> Errors::run_posts(const std::set<Id>& ended) {
    std::vector<Lesson> before;
    std::erase_if(unfinished_posts_, [&](Id id) {
        const Ending& ending = world_.endings[id];
        const Truth has_run = ended.contains(id) ? Truth::yes : Truth::maybe;
        before.push_back({ending.trail, ending.error ? knowledge_.cause_of(id) : 0, ending.task->group, has_run});
        // What a post shows through an added order stays marked for its group too.
        if (!may_be_shown_.empty()) before.push_back({may_be_shown_, 0, ending.task->group, Truth::maybe});
        if (ending.error) count_as_seen(id, has_run);
        return has_run == Truth::yes;
    });
    if (!may_be_shown_.empty()) before.push_back({may_be_shown_, 0, 0, Truth::maybe});
    knowledge_.learn(before);
    std::erase_if(before, [](const Lesson& other) { return other.has_happened == Truth::yes; });
    return before;
}

void Errors::count_as_seen(Id id, Truth is_handled) {
    Ending& ending = world_.endings[id];
    if (std::exchange(handled_[id], std::max(handled_[id], is_handled)) >= is_handled) return;
    ending.is_seen = std::max(ending.is_seen, is_handled);
    count_as_seen(knowledge_.cause_of(id), is_handled);
    for (const auto& [earlier, holds] : ending.skipped_after) count_as_seen(earlier, std::min(is_handled, holds));
}

std::set<Id> Errors::trail_of(const std::vector<Id>& tasks) const {
    std::set<Id> trail;
    for (const Id id : tasks) trail.insert(world_.endings[id].trail.begin(), world_.endings[id].trail.end());
    return trail;
}

void Errors::throw_error(Id id, Truth is_thrown) {
    world_.endings[id].is_seen = Truth::yes;
    knowledge_.clear(id, is_thrown);
    // If it is not, then a post has taken it.
    learn({{id}, knowledge_.cause_of(id)});
}

void Errors::sort_causes_first(std::vector<Id>& tasks) const {
    std::ranges::stable_sort(tasks, {}, [this](Id id) {
        const Ending& ending = world_.endings[id];
        return std::pair(ending.error.kind == Fault::Kind::cancelled, ending.error.is_skipped && !ending.has_run);
    });
}

Fault Errors::first_error(std::vector<Id> tasks) const {
    sort_causes_first(tasks);
    const auto first = std::ranges::find_if(tasks, [this](Id id) { return bool(world_.endings[id].error); });
    return first == tasks.end() ? Fault{} : world_.endings[*first].error;
}

Faults Errors::first_causes(std::vector<Id> tasks) const {
    sort_causes_first(tasks);
    Faults permitted;
    for (const Id id : tasks) {
        const Ending& ending = world_.endings[id];
        if (!ending.error || ending.is_seen == Truth::yes) continue;
        permitted.push_back(ending.error);
        if (ending.is_seen == Truth::no) return permitted;
    }
    permitted.emplace_back();
    return permitted;
}

Faults Errors::causes_of(const Obstacles& obstacles) const {
    Faults causes;
    for (const auto& [id, holds] : obstacles) {
        const Ending& ending = world_.endings[id];
        causes.push_back(ending.error.as_cause());
        causes.insert(causes.end(), ending.inner_causes.begin(), ending.inner_causes.end());
    }
    return causes;
}

bool Errors::is_quoted(Id failed, const Fault& error) const {
    return world_.endings[failed].error.as_cause() == error;
}

} // namespace ceria::model
