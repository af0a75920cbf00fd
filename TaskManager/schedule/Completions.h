#pragma once

#include "graph/Failure.h"
#include "graph/Graph.h"
#include "graph/Group.h"
#include "graph/Task.h"
#include "schedule/Awareness.h"

#include <atomic>
#include <cstdint>
#include <exception>
#include <vector>

namespace ceria::detail {

/// Counts what each wait covers, and decides which error it throws. Part of Core, except where it says otherwise.
///
/// Each `wait_all` closes an epoch and waits for the epochs up to that one, so other threads' later tasks cannot keep
/// it waiting.
class Completions {
public:
    Completions(Graph& graph, Awareness& awareness) : graph_(graph), awareness_(awareness) {}

    void admit(Task& task);
    /// Call it once a task that has extras is linked. A continuation becomes as urgent as the tasks that it follows. If
    /// those are a group's and some are unfinished, they count as one more predecessor.
    static void follow_group(Task& task);
    /// The continuation for which a group's last task has now ended, or null.
    static Task* take_continuation(Group& group);
    /// Starts the next epoch. Returns whether that finishes a wait.
    bool close_epoch();

    /// Keeps an ending task's failure and its trail for the waits that cover it. Call it before the end is published.
    void log(const Task& task);
    /// Counts a task's end, after it is published. Returns whether that finishes a wait.
    bool count_end(Group* group, std::uint64_t epoch);

    /// Any thread may ask. Epochs count from 1.
    [[nodiscard]] bool is_drained(std::uint64_t epoch) const {
        return drained_.load(std::memory_order_acquire) >= epoch;
    }
    /// Keeps the failures of the tasks outside groups, and the trails of all that `wait_all` covers.
    Group& ungrouped() { return ungrouped_; }

    /// Moves a group's failures up to an epoch to its `reported`, and returns what its wait throws, or null. The marks
    /// that held for that group alone lift.
    HeldError report(Group& group, std::uint64_t last_epoch, bool counts_cancellations);
    /// Forgets the failures of a group that has had its last report.
    void dissolve(Group& group);

private:
    bool drop_drained_epochs();
    void clear_kept_marks(Group& group);

    Graph& graph_;
    Awareness& awareness_;
    Group ungrouped_;
    std::vector<std::uint64_t> unfinished_{0}; ///< In each epoch from `first_epoch_` to the open one.
    std::uint64_t first_epoch_ = 1;
    alignas(cache_line) std::atomic<std::uint64_t> drained_{0};
};

} // namespace ceria::detail
