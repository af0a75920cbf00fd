// Taskflow: its task groups for recursions, and a graph with stated edges that is made before the timing starts.

#include "peers/Nesting.h"

#include <taskflow/taskflow.hpp>

#include <memory>
#include <vector>

namespace bench {
namespace {

struct TaskflowFork {
    void both(const auto& first, const auto& second) {
        tf::TaskGroup group = executor.task_group();
        group.silent_async(first);
        second();
        group.corun();
    }
    void each(unsigned count, const auto& branch) {
        if (count == 1) return branch(0);
        tf::TaskGroup group = executor.task_group();
        for (unsigned i = 0; i + 1 < count; ++i) group.silent_async([&branch, i] { branch(i); });
        branch(count - 1);
        group.corun();
    }

    tf::Executor& executor;
};

} // namespace

Contender taskflow_recursion(Recursion& problem, unsigned cores) {
    return {"Taskflow", &problem, static_cast<double>(problem.tasks()),
            [&problem, executor = std::make_shared<tf::Executor>(cores)] {
                TaskflowFork fork{*executor};
                executor->async([&] { problem.run(fork); }).get();
            }};
}

Contender taskflow_replay(Wavefront& problem, unsigned cores) {
    const auto graph = std::make_shared<tf::Taskflow>();
    std::vector<tf::Task> nodes;
    problem.for_each_task([&](const Wavefront::Task& task) {
        tf::Task node = graph->emplace([task] { Wavefront::run(task.above, task.left, task.own); });
        if (nodes.size() >= problem.side()) node.succeed(nodes[nodes.size() - problem.side()]);
        if (nodes.size() % problem.side() != 0) node.succeed(nodes.back());
        nodes.push_back(node);
    });
    return {"Taskflow", &problem, static_cast<double>(problem.tasks()),
            [graph, executor = std::make_shared<tf::Executor>(cores)] { executor->run(*graph).wait(); }};
}

} // namespace bench
