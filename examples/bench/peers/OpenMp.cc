// OpenMP tasks with depend clauses, made by one thread of a team.

#include "peers/CpuRuntime.h"

namespace bench {
namespace {

void run_updates(Updates& problem, unsigned threads) {
    Cell* const cells = problem.cells().data();
#pragma omp parallel num_threads(threads) default(none) shared(problem) firstprivate(cells)
#pragma omp single
    for (std::size_t task = 0; task < problem.tasks(); ++task) {
        Cell* const cell = cells + problem.target(task);
#pragma omp task default(none) firstprivate(cell, task) depend(inout : cell[0])
        update(*cell, task);
    }
}

void run_stencil(Stencil& problem, unsigned threads) {
    [[maybe_unused]] Cell* const cells = problem.cells().data(); // g++ does not count a depend clause as a use.
#pragma omp parallel num_threads(threads) default(none) shared(problem) firstprivate(cells)
#pragma omp single
    for (std::size_t index = 0; index < problem.tasks(); ++index) {
        const Stencil::Task task = problem.task(index);
        // clang-format off
#pragma omp task default(none) shared(problem) firstprivate(task) depend(out : cells[task.output]) \
    depend(in : cells[task.first], cells[(task.first + task.last) / 2], cells[task.last])
        // clang-format on
        problem.run(task);
    }
}

class OpenMp final : public CpuRuntime {
public:
    explicit OpenMp(unsigned threads) : threads_(threads) {}

    [[nodiscard]] unsigned workers() const override { return threads_; }

    Contender updates(Updates& problem) override {
        return {"OpenMP", &problem, static_cast<double>(problem.tasks()),
                [this, &problem] { run_updates(problem, threads_); }};
    }

    Contender stencil(Stencil& problem) override {
        return {"OpenMP", &problem, static_cast<double>(problem.tasks()),
                [this, &problem] { run_stencil(problem, threads_); }};
    }

private:
    unsigned threads_;
};

} // namespace

std::unique_ptr<CpuRuntime> openmp(unsigned cores) {
    return std::make_unique<OpenMp>(cores);
}

} // namespace bench
