// What a manager costs while it has nothing to do but wait.

#include "Workloads.h"
#include "peers/CeriaOnDevice.h"
#include "peers/OpenCl.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace bench {

Rows idle(const Settings& settings) {
    const std::chrono::duration<double> length(settings.quick ? 0.02 : 0.4);
    Transform problem(1, sizeof(std::uint32_t));
    CeriaOnDevice ceria;
    const OpenCl opencl(ceria.device());

    const cl::CommandQueue queue = opencl.queue();
    const cl::Buffer input = opencl.buffer(problem.piece_bytes());
    const cl::Buffer output = opencl.buffer(problem.piece_bytes());
    cl::Kernel kernel = opencl.kernel("churn");
    const Contender raw{"clFinish on a long kernel", &problem, 1, [&] {
                            set_arguments(kernel, input, output, problem.rounds);
                            write(queue, input, problem.input(0));
                            launch(queue, kernel, 1, 1);
                            finish(queue);
                            read(queue, output, problem.output(0), CL_TRUE);
                        }};

    // The kernel is one work item, whose rounds are scaled from a short run.
    constexpr double most_rounds = 4e9;
    problem.rounds = 1 << 23;
    sample(raw);
    const double rounds = problem.rounds * length.count() / sample(raw).wall;
    problem.rounds = static_cast<std::uint32_t>(std::clamp(rounds, 1.0, most_rounds));

    Contender waiting = ceria.pieces(problem, Kernel::churn);
    waiting.name = "Ceria, waiting on a long kernel";

    // The rest starts straight after some work, so any spinning that follows the last task is counted.
    Chain work(16);
    const Contender resting{"Ceria, idle", &work, 1, [&] { std::this_thread::sleep_for(length); },
                            ceria.chain(work).run};

    Row row{fmt::format("idle, or waiting on a kernel, for about {} s", length.count()), ceria.device().name,
            "% of a core", race({waiting, resting, raw}, settings.repeats, percent_of_a_core)};
    row.want_under(resting.name, 5);
    row.want_under(waiting.name, 5, ceria.on_gpu());
    if (!ceria.on_gpu()) row.notes.emplace_back("where the device is the CPU, the kernel's own core is counted too");
    return {row};
}

} // namespace bench
