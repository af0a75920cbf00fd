#pragma once

#include "graph/Failure.h"
#include "graph/Graph.h"
#include "graph/Group.h"
#include "graph/Task.h"

#include <atomic>
#include <cstdint>
#include <exception>
#include <vector>

namespace ceria::detail {

/// Counts what each wait covers, and decides which error it throws. Part of Core, except where it says otherwise.
///
/// Each `wait_all` closes an epoch and waits for the epochs up to that one, so other threads' later tasks cannot keep
/// it waiting.
class Ledger {
public:
    explicit Ledger(Graph& graph) : graph_(graph) {}

    void admit(Task& task);
    /// Starts the next epoch. Returns whether that finishes a wait.
    bool close_epoch();

    /// Logs an ending task's failure. Call it before the end is published.
    void log(const Task& task);
    /// Has a parent's group lift, when it ends, the marks that the parent took over from its children.
    static void inherit(const Task& parent, const FailureLog::Failures& failures);
    /// Counts a task's end, after it is published. Returns whether that finishes a wait.
    bool count_end(Group* group, std::uint64_t epoch);

    /// Any thread may ask. Epochs count from 1.
    [[nodiscard]] bool is_drained(std::uint64_t epoch) const {
        return drained_.load(std::memory_order_acquire) >= epoch;
    }
    /// Keeps the failures of the tasks outside groups.
    Group& ungrouped() { return ungrouped_; }

    /// Notes that a wait throws this failure's error.
    void see(Failure& failure);
    /// Moves a group's failures up to an epoch to its `reported`, and returns what its wait throws, or null.
    std::exception_ptr report(Group& group, std::uint64_t last_epoch, bool counts_cancellations);
    /// Lifts the marks of a drained group, and forgets its failures.
    void dissolve(Group& group);

private:
    bool drop_drained_epochs();

    Graph& graph_;
    Group ungrouped_;
    std::vector<std::uint64_t> unfinished_{0}; ///< In each epoch from `first_epoch_` to the open one.
    std::uint64_t first_epoch_ = 1;
    alignas(cache_line) std::atomic<std::uint64_t> drained_{0};
};

} // namespace ceria::detail
