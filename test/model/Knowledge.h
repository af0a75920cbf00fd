#pragma once

// The rule for lifting marks from lent memory: what the program knows of each failure.

#include "Program.h"

#include <cstddef>
#include <map>
#include <set>
#include <vector>

namespace ceria::model {

/// A post runs at a moment that the program does not choose, so some facts have three values.
enum class Truth : std::uint8_t { no, maybe, yes };

/// One thing that the program learns, from a wait, a `done()` or a post.
struct Lesson {
    std::set<Id> ended;    ///< These tasks have ended.
    Id cause = 0;          ///< It is given this task's error, or a `Skipped` that quotes it.
    std::size_t group = 0; ///< That of the post.
    Truth has_happened = Truth::yes;
};

/// The failures of one body's tasks and their descendants.
class Knowledge {
public:
    /// `cause` is the task itself unless it was skipped.
    void add_failure(Id task, Id cause, bool is_cancellation);
    /// Takes over what is known of a parent's children, once they have ended.
    void inherit(const Knowledge& children);

    /// Lessons that may have come in any order.
    void learn(const std::vector<Lesson>& lessons);
    /// A wait has thrown the task's error, or may have, after something else had lifted its marks.
    void clear(Id task, Truth has_thrown);
    void release_marks_of(std::size_t group);

    /// Whether a task's marks on lent memory hold for a task of that group that is spawned now.
    [[nodiscard]] Truth holds(Id task, std::size_t group) const;
    [[nodiscard]] Id cause_of(Id task) const { return failures_.at(task).cause; }

private:
    struct Failure {
        Id cause = 0;
        Truth is_told = Truth::no; ///< Of a cause.
        Truth is_shown = Truth::no;
        Truth is_lifted = Truth::no;
        std::set<std::size_t> keepers = {}; ///< Once it is lifted it holds for one of these groups. 0 is none.
    };

    std::map<Id, Failure> failures_;
    std::vector<Id> in_order_; ///< A cause comes before the tasks that it has skipped.
};

} // namespace ceria::model
