// Factors a positive definite matrix tile by tile, with CLBlast on the devices and OpenBLAS on the CPU workers.

#include "Matrix.h"
#include "Tasks.h"
#include "common/Console.h"
#include "common/Program.h"
#include "common/Progress.h"

#include <fmt/core.h>

#include <memory_resource>
#include <stdexcept>

namespace cholesky {
namespace {

double timed_factor(example::Session& session, const Tiling& tiling, std::span<double> matrix) {
    const example::Progress progress("factoring", tiling.steps(), session.manager());
    const example::Stopwatch stopwatch;
    factor(session.manager(), session.where(), tiling, matrix);
    return stopwatch.seconds();
}

void verify(std::span<const double> matrix, std::size_t size) {
    const example::Progress progress([] { return "verifying on one core"; });
    const double distance = distance_from_lapack(matrix, size);
    if (!(distance <= tolerance(size))) {
        throw std::runtime_error(fmt::format("wrong: the factor differs from LAPACK's by {:.2e}", distance));
    }
    example::say(fmt::format("verified against LAPACK, to {:.2e}", distance));
}

int run(example::Session& session, const Tiling& tiling) {
    ceria::TaskManager& manager = session.manager();
    {
        const example::Progress progress([] { return "building CLBlast's kernels"; });
        register_commands(manager, session.where(), tiling.tile);
    }
    // Asking for pinned memory opens the device.
    std::pmr::vector<double> matrix(tiling.size * tiling.size, session.where() == ceria::CPU_ANY
                                                                   ? std::pmr::new_delete_resource()
                                                                   : manager.pinned_memory());
    fill(matrix, tiling.size);
    const Probe probe(matrix, tiling.size);

    const double seconds = timed_factor(session, tiling, matrix);
    const double residual = probe.residual(matrix);
    example::print(fmt::format("residual {:.2e}\nGFLOP/s {:.4g}\n", residual, tiling.flops() / seconds * 1e-9));
    session.report(fmt::format("factored {0} x {0} in tiles of {1}", tiling.size, tiling.tile), seconds);
    if (!(residual <= tolerance(tiling.size)))
        throw std::runtime_error("wrong: the residual is more than rounding explains");
    if (session.verify()) verify(matrix, tiling.size);
    return 0;
}

} // namespace
} // namespace cholesky

int main(int argc, char** argv) {
    std::uint64_t size = 4096;
    std::uint64_t tile = 512;
    example::Program program("cholesky", "Factors a built-in positive definite matrix of doubles, and prints the "
                                         "residual and the rate.");
    program.add_integer("--size", size, 1, 32768, "The matrix's rows and columns");
    program.add_integer("--tile", tile, 16, 4096, "A tile's rows and columns");
    program.add_verify("LAPACK's factor of the whole matrix");
    return program.run(argc, argv, [&](example::Session& session) {
        return cholesky::run(session, {size, std::min(size, tile)});
    });
}
