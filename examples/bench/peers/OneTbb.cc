// oneTBB, which finds no order from data: independent tasks go to a task_group, and others are the nodes of a flow
// graph with stated edges. Making the graph is timed, as finding it is for the other runtimes.

#include "peers/CpuRuntime.h"

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <deque>

namespace bench {
namespace {

namespace flow = oneapi::tbb::flow;
using Node = flow::continue_node<flow::continue_msg>;

void run_independent(Updates& problem) {
    oneapi::tbb::task_group group;
    for (std::size_t task = 0; task < problem.tasks(); ++task) {
        group.run([cell = &problem.cells()[problem.target(task)], task] { update(*cell, task); });
    }
    group.wait();
}

void run_chain(Updates& problem) {
    flow::graph graph;
    std::deque<Node> nodes;
    for (std::size_t task = 0; task < problem.tasks(); ++task) {
        Cell* const cell = &problem.cells()[problem.target(task)];
        nodes.emplace_back(graph, [cell, task](flow::continue_msg) { update(*cell, task); });
        if (task > 0) flow::make_edge(nodes[task - 1], nodes[task]);
    }
    nodes.front().try_put({});
    graph.wait_for_all();
}

/// A task_group has no edges, so each task adds the next.
void add_link(oneapi::tbb::task_group& group, Updates& problem, std::size_t task) {
    group.run([&group, &problem, task] {
        update(problem.cells()[problem.target(task)], task);
        if (task + 1 < problem.tasks()) add_link(group, problem, task + 1);
    });
}

void run_chain_in_group(Updates& problem) {
    oneapi::tbb::task_group group;
    add_link(group, problem, 0);
    group.wait();
}

void run_stencil(Stencil& problem) {
    const std::size_t width = problem.width();
    flow::graph graph;
    std::deque<Node> nodes;
    for (std::size_t index = 0; index < problem.tasks(); ++index) {
        const Stencil::Task task = problem.task(index);
        nodes.emplace_back(graph, [&problem, task](flow::continue_msg) { problem.run(task); });
        if (index < width) continue;
        for (std::size_t cell = task.first; cell <= task.last; ++cell) {
            flow::make_edge(nodes[cell - width], nodes[index]);
        }
    }
    for (std::size_t column = 0; column < width; ++column) nodes[column].try_put({});
    graph.wait_for_all();
}

class OneTbb final : public CpuRuntime {
public:
    explicit OneTbb(unsigned threads) : arena_(static_cast<int>(threads)) {}

    [[nodiscard]] unsigned workers() const override { return arena_.max_concurrency(); }

    Contender updates(Updates& problem) override {
        return contender(problem, problem.shape() == Updates::Shape::chained ? run_chain : run_independent);
    }

    std::optional<Contender> other_updates(Updates& problem) override {
        if (problem.shape() != Updates::Shape::chained) return std::nullopt;
        Contender in_group = contender(problem, run_chain_in_group);
        in_group.name = onetbb_group_chain;
        return in_group;
    }

    Contender stencil(Stencil& problem) override { return contender(problem, run_stencil); }

private:
    template <class P>
    Contender contender(P& problem, void (*run)(P&)) {
        return {"oneTBB", &problem, static_cast<double>(problem.tasks()),
                [this, &problem, run] { arena_.execute([&] { run(problem); }); }};
    }

    oneapi::tbb::task_arena arena_;
};

} // namespace

std::unique_ptr<CpuRuntime> onetbb(unsigned cores) {
    return std::make_unique<OneTbb>(cores);
}

} // namespace bench
