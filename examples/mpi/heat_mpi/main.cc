// Prints and draws what heat does, with the plate's rows shared out among the ranks.

#include "SpreadPlate.h"
#include "common/Console.h"
#include "heat/Picture.h"
#include "heat/Stencil.h"
#include "mpi/Ranks.h"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <numeric>
#include <stdexcept>

namespace heat {
namespace {

using ceria::mpi::Cluster;

/// Finds a mistyped path before the run. As a task, it fails on every rank though only rank 0 looks.
void check_output(Cluster& cluster, const std::string& output) {
    const auto check = [&] {
        const std::filesystem::path path = std::filesystem::absolute(output);
        if (is_directory(path) || !is_directory(path.parent_path()))
            throw std::runtime_error(example::printable(output) + ": not a file in a directory that exists");
    };
    cluster.create_task(check).set_rank(0).set_name("check --output").spawn();
    cluster.wait_all();
}

bool is_as_serial(Size size, const Limits& limits, const Outcome& outcome, const std::vector<float>& cells) {
    std::vector<float> serial(cells.size());
    draw_plate(size, serial);
    return settle_serially(size, limits, serial) == outcome && serial == cells;
}

int run(example::Session& session, Cluster& cluster, Size size, const Limits& limits, std::size_t strips,
        const std::string& output) {
    check_output(cluster, output);
    register_commands(session.manager());
    register_cuda_kernels(session.manager());
    session.note_cuda_versions();
    session.warm_up();
    SpreadPlate plate(cluster, session.where(), size, strips);

    const example::Stopwatch stopwatch;
    const Outcome outcome = plate.settle(limits);
    const double seconds = stopwatch.seconds();
    const std::vector<float> cells = cluster.gather(plate.cells());
    if (cluster.rank() != 0) return 0;

    const auto add = [](double sum, float cell) { return sum + std::abs(cell); };
    const double mean = std::accumulate(cells.begin(), cells.end(), 0.0, add) / static_cast<double>(cells.size());
    const char* const settled = outcome.change <= limits.tolerance ? "yes" : "no";
    example::print(fmt::format("settled {}\nsteps {}\nchange {:.3e}\nmean {:.6f}\n", settled, outcome.steps,
                               outcome.change, mean));
    example::report(session, cluster, fmt::format("took {} steps of {} x {}", outcome.steps, size.width, size.height),
                    seconds);
    if (session.verify()) {
        if (!is_as_serial(size, limits, outcome, cells))
            throw std::runtime_error("wrong: a serial loop gives another plate");
        example::say("verified against a serial loop");
    }
    example::write_png(output, picture_of(size, cells));
    return 0;
}

} // namespace
} // namespace heat

int main(int argc, char** argv) {
    heat::Size size{384, 256};
    std::uint64_t steps = 100'000;
    double tolerance = 1e-4;
    std::uint64_t strips = 1;
    std::string output = "heat.png";
    example::Program program("heat_mpi",
                             "Does what heat does. Start it with mpirun, and each rank steps its own rows.");
    program.add_integer("--width", size.width, 3, 32768, "The cells in a row");
    program.add_integer("--height", size.height, 3, 32768, "The rows, of all the ranks together");
    program.add_real("--tolerance", tolerance, 0, 100, "Stop when a step changes no cell by more degrees");
    program.add_integer("--steps", steps, 1, 1'000'000'000, "Stop after so many steps, settled or not");
    program.add_integer("--strips", strips, 1, 32768, "The tasks of a step for one rank's inner rows");
    program.add_path("-o,--output", output, "The PNG file that rank 0 writes");
    program.add_verify("a serial loop");
    return example::run_on_ranks(program, argc, argv, [&](example::Session& session, ceria::mpi::Cluster& cluster) {
        return heat::run(session, cluster, size, {static_cast<float>(tolerance), steps}, strips, output);
    });
}
