// Usage: uniform_alone RUNS
// Runs the tasks of the workload `uniform` that many times and nothing else, for a profiler. It checks the result, and
// prints how many tasks there were.

#include "peers/CeriaOnDevice.h"
#include "workloads/Uniform.h"

#include <iostream>
#include <stdexcept>
#include <string>

int main(int argc, char** argv) try {
    if (argc != 2) throw std::runtime_error("give the number of runs");
    const std::size_t runs = std::stoul(argv[1]);
    bench::Slices problem(bench::Slices::Shape::uniform, bench::uniform_task_count({}));
    bench::CeriaOnDevice ceria;
    ceria.manager().warm_up();
    const bench::Contender contender = ceria.slices(problem);
    for (std::size_t run = 0; run < runs; ++run) {
        problem.reset();
        contender.run();
    }
    contender.after();
    if (!problem.solved()) throw std::runtime_error("the result is wrong");
    std::cout << runs * problem.tasks().size() << '\n';
} catch (const std::exception& error) {
    std::cerr << "uniform_alone: " << error.what() << '\n';
    return 1;
}
