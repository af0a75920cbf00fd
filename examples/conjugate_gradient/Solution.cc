#include "Solution.h"

#include <fmt/core.h>

#include <cmath>

namespace conjugate_gradient {
namespace {

/// |u| / |v|.
double ratio_of_norms(std::span<const double> u, std::span<const double> v) {
    return static_cast<double>(std::sqrt(dot(u, u) / dot(v, v)));
}

void check_solution_so_far(const Solution& solution, Status status, double residual_before, const Limits& limits) {
    if (status == Status::not_positive) {
        throw Unsolvable(fmt::format("the matrix is not positive definite: iteration {} found a p with p'Ap <= 0",
                                     solution.iterations));
    }
    if (status == Status::overflowed || !std::isfinite(solution.residual)) {
        throw Unsolvable(fmt::format("no convergence: the numbers overflow by iteration {}", solution.iterations));
    }
    if (solution.residual <= limits.tolerance) return;
    if (solution.iterations == limits.iterations) {
        throw Unsolvable(fmt::format("no convergence: the residual is {:.3e} after iteration {}; raise --iterations "
                                     "or --tolerance",
                                     solution.residual, solution.iterations));
    }
    if (solution.residual >= residual_before) {
        throw Unsolvable(
            fmt::format("no convergence: rounding holds the residual at {:.3e}; raise --tolerance", solution.residual));
    }
}

} // namespace

// The iterations only update their residual, and rounding takes it away from the true one. If that is still too large
// when they end, they start again on what is left of b.
Solution solve(Solver& solver, std::span<const double> b, const Limits& limits, const Watcher& watcher) {
    Solution solution{.x = std::vector<double>(b.size()), .residual = dot(b, b) == 0 ? 0.0 : 1.0};
    std::vector<double> rest(b.begin(), b.end());
    while (solution.residual > limits.tolerance) {
        const double before = solution.residual;
        const Outcome outcome =
            solver.iterate(rest, {limits.tolerance / before, limits.iterations - solution.iterations},
                           [&](std::uint32_t iterations, double residual) {
                               watcher(solution.iterations + iterations, before * residual);
                           });
        solution.iterations += outcome.iterations;
        for (std::size_t i = 0; i < b.size(); ++i) solution.x[i] += outcome.x[i];
        for (std::size_t i = 0; i < b.size(); ++i) {
            rest[i] = static_cast<double>(b[i] - solver.matrix().row_times<long double>(i, solution.x));
        }
        solution.residual = ratio_of_norms(rest, b);
        check_solution_so_far(solution, outcome.status, before, limits);
    }
    return solution;
}

} // namespace conjugate_gradient
