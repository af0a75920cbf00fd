#include "peers/Cerium.h"

namespace bench {

Contender ceriums_way(const OpenCl& opencl, Transform& problem) {
    const auto run = [&opencl, &problem, queue = opencl.queue()] {
        for (std::size_t piece = 0; piece < problem.pieces(); ++piece) {
            const cl::Buffer input = opencl.buffer(problem.piece_bytes(), CL_MEM_READ_ONLY);
            const cl::Buffer output = opencl.buffer(problem.piece_bytes(), CL_MEM_WRITE_ONLY);
            cl::Kernel kernel = opencl.kernel("transform");
            set_arguments(kernel, input, output);
            write(queue, input, problem.input(piece), CL_TRUE);
            launch(queue, kernel, problem.piece_items(), local_items);
            read(queue, output, problem.output(piece), CL_TRUE);
        }
    };
    return {ceriums_way_name, &problem, static_cast<double>(problem.pieces()), run};
}

} // namespace bench
