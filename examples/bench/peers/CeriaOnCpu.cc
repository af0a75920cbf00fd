#include "peers/CpuRuntime.h"

#include <ceria/ceria.h>

namespace bench {
namespace {

class CeriaOnCpu final : public CpuRuntime {
public:
    explicit CeriaOnCpu(const ceria::Config& config) : workers_(config.cpu_workers), manager_(config) {}

    [[nodiscard]] unsigned workers() const override { return workers_; }

    Contender updates(Updates& problem) override {
        return {"Ceria", &problem, static_cast<double>(problem.tasks()), [this, &problem] {
                    for (std::size_t task = 0; task < problem.tasks(); ++task) {
                        Cell& target = problem.cells()[problem.target(task)];
                        manager_.create_task([task](Cell& cell) { update(cell, task); }, ceria::inout(target)).spawn();
                    }
                    manager_.wait_all();
                }};
    }

    Contender stencil(Stencil& problem) override {
        return {"Ceria", &problem, static_cast<double>(problem.tasks()), [this, &problem] {
                    for (std::size_t index = 0; index < problem.tasks(); ++index) spawn(problem, problem.task(index));
                    manager_.wait_all();
                }};
    }

private:
    void spawn(Stencil& problem, const Stencil::Task& task) {
        const std::span<Cell> cells = problem.cells();
        manager_
            .create_task([&problem, task](std::span<const Cell>, Cell&) { problem.run(task); },
                         ceria::in(cells.subspan(task.first, task.last - task.first + 1)),
                         ceria::inout(cells[task.output]))
            .spawn();
    }

    unsigned workers_;
    ceria::TaskManager manager_;
};

} // namespace

std::unique_ptr<CpuRuntime> ceria_on_cpu(unsigned cores) {
    ceria::Config config;
    config.cpu_workers = cores;
    return std::make_unique<CeriaOnCpu>(config);
}

} // namespace bench
