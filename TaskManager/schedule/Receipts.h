#pragma once

#include "gpu/TaskList.h"
#include "graph/Graph.h"
#include "schedule/Awareness.h"
#include "schedule/Completions.h"
#include "schedule/Dispatcher.h"
#include "schedule/Lookahead.h"

#include <functional>

namespace ceria::detail {

/// Replaces express tasks to which nothing refers with `Receipt`s, while they are still in the cache. So a flood goes
/// round a few pooled tasks however long its lists are, and its ends touch none. Part of Core.
class Receipts {
public:
    Receipts(Graph& graph, Awareness& awareness, Completions& completions, Lookahead& lookahead, Dispatcher& dispatcher)
        : graph_(graph), awareness_(awareness), completions_(completions), lookahead_(lookahead),
          dispatcher_(dispatcher) {}

    /// Call it when an express task has joined a list. It looks at the member before that one, whose handle the program
    /// has dropped by now if it keeps none. So a list's last express task stays, for linked tasks to follow.
    void replace_last_but_one(TaskList& list);

    /// Gives up the counts of Buffers that an answered list has taken over.
    void drop_buffers(const TaskList& list);
    /// Logs a failure for each of a list's receipts. `error_of` gets a task that is described as the real one was.
    void fail(const TaskList& list, const std::function<HeldError(const Task&)>& error_of);
    /// Counts their ends. The continuations of the groups that this drains are appended to `continuations`.
    void end(const TaskList& list, std::vector<Task*>& continuations);

private:
    Graph& graph_;
    Awareness& awareness_;
    Completions& completions_;
    Lookahead& lookahead_;
    Dispatcher& dispatcher_;
};

} // namespace ceria::detail
