// Solves a sparse system A x = b from Matrix Market files by conjugate gradients, in blocks of rows.

#include "MatrixMarket.h"
#include "Reference.h"
#include "Solution.h"
#include "common/Console.h"
#include "common/Files.h"
#include "common/Program.h"
#include "common/Progress.h"

#include <fmt/core.h>

#include <atomic>
#include <filesystem>
#include <system_error>

namespace conjugate_gradient {
namespace {

struct Options {
    std::vector<std::string> files;
    std::string rhs;
    std::string output;
    double tolerance = 1e-8;
    std::uint64_t iterations = 10'000;
    std::uint64_t blocks = 4;
    std::uint64_t side = 128;
    std::string pace = "replayed";
};

struct System {
    Matrix matrix;
    std::vector<double> b;
};

void check_files(const Options& options) {
    const std::string matrix = options.files.empty() ? "" : options.files[0];
    if (matrix == "-" && options.rhs == "-") throw example::Exit(2, "FILE and --rhs cannot both be standard input");
    if (options.output.empty()) return;
    example::check_output(options.output);
    for (const std::string& input : {matrix, options.rhs}) {
        std::error_code missing;
        if (std::filesystem::equivalent(input, options.output, missing)) {
            throw example::Exit(2, "--output would replace the input " + example::printable(input));
        }
    }
}

System read_system(const Options& options) {
    const example::Progress progress([] { return "reading"; });
    System system;
    system.matrix =
        options.files.empty() ? spring_net(static_cast<std::uint32_t>(options.side)) : read_matrix(options.files[0]);
    const std::size_t rows = system.matrix.rows();
    system.b = options.rhs.empty() ? std::vector<double>(rows, 1) : read_vector(options.rhs, rows);
    return system;
}

void prepare(example::Session& session) {
    const example::Progress progress([] { return "preparing"; });
    register_commands(session.manager());
    session.note_cuda_versions();
    session.warm_up();
}

Solution solve_with_progress(Solver& solver, std::span<const double> b, const Limits& limits) {
    std::atomic<std::uint32_t> iterations = 0;
    std::atomic<double> residual = 1;
    const example::Progress progress([&] {
        return fmt::format("iteration {} of at most {}: residual {:.2e}", iterations.load(), limits.iterations,
                           residual.load());
    });
    return solve(solver, b, limits, [&](std::uint32_t iterations_so_far, double residual_so_far) {
        iterations = iterations_so_far;
        residual = residual_so_far;
    });
}

int run(example::Session& session, const Options& options) try {
    check_files(options);
    const auto [matrix, b] = read_system(options);
    const Limits limits{options.tolerance, static_cast<std::uint32_t>(options.iterations)};
    prepare(session);

    const example::Stopwatch stopwatch;
    const Pace pace = options.pace == "spawned"  ? Pace::spawned
                      : options.pace == "looped" ? Pace::looped
                                                 : Pace::replayed;
    Solver solver(session.manager(), session.where(), matrix, cut_rows(matrix, options.blocks), pace);
    const Solution solution = solve_with_progress(solver, b, limits);
    const double seconds = stopwatch.seconds();

    if (session.verify()) verify_first_iterations(solver, b, limits);
    if (!options.output.empty()) example::write_file(options.output, format_vector(solution.x));
    example::print(fmt::format("rows {}\nnonzeros {}\niterations {}\nresidual {:.3e}\n", matrix.rows(),
                               matrix.values.size(), solution.iterations, solution.residual));
    session.report(fmt::format("solved {} block{} of rows", solver.blocks(), solver.blocks() == 1 ? "" : "s"), seconds);
    if (session.verify()) example::say("verified against a serial loop");
    return 0;
} catch (const Unsolvable& error) {
    if (options.files.empty()) throw;
    throw example::Exit(1, fmt::format("{}: {}", example::input_name(options.files[0]), error.what()));
}

} // namespace
} // namespace conjugate_gradient

int main(int argc, char** argv) {
    conjugate_gradient::Options options;
    example::Program program("conjugate_gradient", "Solves A x = b for a sparse, symmetric, positive definite A.");
    program.add_path("--rhs", options.rhs, "A Matrix Market file with b, which is otherwise all ones");
    program.add_path("-o,--output", options.output, "Write x to this file, as a Matrix Market array");
    program.add_real("--tolerance", options.tolerance, 1e-16, 0.1, "The largest |b - A x| / |b| that is accepted");
    program.add_integer("--iterations", options.iterations, 1, 1'000'000'000, "Fail after so many iterations");
    program.add_integer("--blocks", options.blocks, 1, 1024, "The blocks of rows, which have about equal non-zeros");
    program.add_integer("--side", options.side, 1, 2048, "The built-in matrix has the square of this many rows");
    program.add_choice("--pace", options.pace, {"replayed", "spawned", "looped"},
                       "Replay each iteration, spawn its tasks one by one, or loop with spawn_while");
    program.add_verify("a serial loop's first iterations");
    program.add_operands("[FILE.mtx]", options.files, 1,
                         "FILE.mtx has A in Matrix Market format. For -, standard input is read. With no file, A is "
                         "built in.");
    return program.run(argc, argv,
                       [&](example::Session& session) { return conjugate_gradient::run(session, options); });
}
