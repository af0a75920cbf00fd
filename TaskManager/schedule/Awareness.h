#pragma once

#include "graph/Failure.h"
#include "graph/Graph.h"
#include "graph/Group.h"
#include "graph/Task.h"

#include <atomic>
#include <memory>

namespace ceria::detail {

/// Tracks what the program knows of failures, and lifts their marks from lent memory once it knows enough: the error at
/// the start of the chain, and that the marking task has ended. From then on the arrays may be gone, and others may
/// have their addresses. Part of Core, except where it says otherwise.
class Awareness {
public:
    explicit Awareness(Graph& graph) : graph_(graph) {}

    /// Gives an ending task its trail. Call it after `Graph::fail`, and only once some task has failed.
    void end(Task& task);

    /// Any thread may ask. If not, a task's end shows the program nothing new.
    [[nodiscard]] bool has_trails() const { return has_trails_.load(std::memory_order_relaxed); }

    /// The program is shown that the tasks of a trail have ended.
    void show(Trail trail, Group* posts_group = nullptr);
    /// The program is given an error that names the cause of this failure.
    void tell(const std::shared_ptr<Failure>& failure, Group* posts_group = nullptr);
    /// A wait throws this failure's error.
    void throw_from_wait(const std::shared_ptr<Failure>& failure);
    /// A post that takes the error is about to run. Every task spawned so far must have been admitted.
    void begin_post(Task& task);

private:
    Trail trail_before(const Task& task);
    void lift(const std::shared_ptr<Failure>& failure, Group* posts_group, std::uint64_t from);

    Graph& graph_;
    std::atomic<bool> has_trails_{false};
};

} // namespace ceria::detail
