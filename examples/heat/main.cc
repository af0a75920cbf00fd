// Lets heat spread through a plate until it settles, on all the devices, and writes a picture of it.

#include "Picture.h"
#include "Solver.h"
#include "Stencil.h"
#include "common/Console.h"
#include "common/Files.h"
#include "common/Program.h"
#include "common/Progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>

namespace heat {
namespace {

struct Options {
    std::uint64_t width = 384;
    std::uint64_t height = 256;
    std::uint64_t steps = 100'000;
    double tolerance = 1e-4;
    std::uint64_t strips = 0;
    std::string output = "heat.png";
};

Solver prepare(example::Session& session, Size size, std::size_t strips) {
    const example::Progress progress([] { return "preparing"; });
    ceria::TaskManager& manager = session.manager();
    register_commands(manager);
    register_cuda_kernels(manager);
    session.note_cuda_versions();
    session.warm_up();
    return {manager, session.where(), size, strips != 0 ? strips : strips_for(manager, session.where(), size)};
}

Outcome settle(Solver& solver, const Limits& limits) {
    std::atomic<std::uint64_t> steps = 0;
    std::atomic<float> change = hottest - coldest;
    const example::Progress progress(
        [&] { return fmt::format("step {} of at most {}: change {:.2e}", steps.load(), limits.steps, change.load()); });
    return solver.settle(limits, [&](const Outcome& so_far) {
        steps = so_far.steps;
        change = so_far.change;
    });
}

double mean(std::span<const float> cells) {
    double sum = 0;
    for (const float cell : cells) sum += std::abs(cell);
    return sum / static_cast<double>(cells.size());
}

void verify(Size size, const Limits& limits, const Outcome& outcome, std::span<const float> cells) {
    const example::Progress progress([] { return "verifying on one core"; });
    std::vector<float> reference(size.cells());
    draw_plate(size, reference);
    if (settle_serially(size, limits, reference) != outcome || !std::ranges::equal(cells, reference)) {
        throw std::runtime_error("wrong: the plate differs from that of a serial loop");
    }
    example::say("verified against a serial loop");
}

int run(example::Session& session, const Options& options) {
    example::check_output(options.output);
    const Size size{options.width, options.height};
    const Limits limits{static_cast<float>(options.tolerance), options.steps};
    Solver solver = prepare(session, size, options.strips);

    const example::Stopwatch stopwatch;
    const Outcome outcome = settle(solver, limits);
    const ceria::View<const float> cells = solver.cells();
    const double seconds = stopwatch.seconds();

    example::print(fmt::format("settled {}\nsteps {}\nchange {:.3e}\nmean {:.6f}\n",
                               outcome.change <= limits.tolerance ? "yes" : "no", outcome.steps, outcome.change,
                               mean(cells)));
    session.report(fmt::format("took {} steps of {} x {}", outcome.steps, size.width, size.height), seconds);
    if (session.verify()) verify(size, limits, outcome, cells);
    example::write_png(options.output, picture_of(size, cells));
    return 0;
}

} // namespace
} // namespace heat

int main(int argc, char** argv) {
    heat::Options options;
    example::Program program("heat",
                             "Lets heat spread through a built-in plate until it settles, and writes a picture.");
    program.add_integer("--width", options.width, 3, 32768, "The cells in a row");
    program.add_integer("--height", options.height, 3, 32768, "The rows");
    program.add_real("--tolerance", options.tolerance, 0, 100, "Stop when a step changes no cell by more degrees");
    program.add_integer("--steps", options.steps, 1, 1'000'000'000, "Stop after so many steps, settled or not");
    program.add_integer("--strips", options.strips, 0, 32768, "The tasks of a step; 0 suits the devices' memory");
    program.add_path("-o,--output", options.output, "The PNG file to write");
    program.add_verify("a serial loop");
    return program.run(argc, argv, [&](example::Session& session) { return heat::run(session, options); });
}
