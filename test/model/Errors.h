#pragma once

#include "Knowledge.h"
#include "World.h"

#include <map>
#include <set>
#include <vector>

namespace ceria::model {

/// The failures that may keep a task from running, and whether each does.
using Obstacles = std::map<Id, Truth>;

bool has_certain(const Obstacles& obstacles);

/// Who has seen which error among one body's tasks, as its waits and their posts go by.
class Errors {
public:
    /// If `is_overlooked`, another thread's `wait_all` may show the ends of these tasks at any time.
    Errors(World& world, bool is_overlooked) : world_(world), is_overlooked_(is_overlooked) {}

    /// Call it once the task's `Ending` is complete.
    void add_task(Id id);
    [[nodiscard]] const std::vector<Id>& spawned() const { return spawned_; }
    Knowledge& knowledge() { return knowledge_; }

    /// From now on any wait may show that these tasks have ended, through an order that the library is free to add.
    void may_show(const std::set<Id>& trail) { may_be_shown_.insert(trail.begin(), trail.end()); }
    /// Has the program learn something now, after the posts that it shows to have run.
    void learn(const Lesson& lesson);
    /// The program has seen these tasks done, in this order.
    void learn_ends(const std::vector<Id>& tasks);
    /// The posts among `ended` have run, and the others may have. Returns the lessons of those others.
    std::vector<Lesson> run_posts(const std::set<Id>& ended);
    [[nodiscard]] std::set<Id> trail_of(const std::vector<Id>& tasks) const;
    void throw_error(Id id, Truth is_thrown);
    /// What may be the first error that nobody has seen. Cancellations come after failures, and skipped tasks after
    /// causes.
    [[nodiscard]] Faults first_causes(std::vector<Id> tasks) const;
    /// The first error in that order, whether or not it has been seen.
    [[nodiscard]] Fault first_error(std::vector<Id> tasks) const;
    [[nodiscard]] Faults causes_of(const Obstacles& obstacles) const;
    [[nodiscard]] bool is_quoted(Id failed, const Fault& error) const;

private:
    void sort_causes_first(std::vector<Id>& tasks) const;
    /// A post that takes an error handles its cause, and the skipped tasks in between.
    void count_as_seen(Id id, Truth is_handled);

    World& world_;
    bool is_overlooked_;
    std::vector<Id> spawned_;
    std::set<Id> may_be_shown_;
    Knowledge knowledge_;
    std::vector<Id> unfinished_posts_; ///< Those that take the error, and that may not have run yet.
    std::set<Id> shown_by_done_;
    std::map<Id, Truth> handled_;
};

} // namespace ceria::model
