#include "Solution.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace conjugate_gradient {
namespace {

constexpr std::uint32_t verified_iterations = 3;
/// Relative to x. It leaves room for the rounding that an ill-conditioned matrix magnifies in those iterations.
constexpr double allowed_difference = 1e-4;

/// In extended precision, where no product of two doubles overflows.
long double dot(std::span<const double> u, std::span<const double> v) {
    long double sum = 0;
    for (std::size_t i = 0; i < u.size(); ++i) sum += static_cast<long double>(u[i]) * v[i];
    return sum;
}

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

std::vector<double> iterate_serially(const Matrix& matrix, std::span<const double> b, std::uint32_t iterations) {
    const std::size_t rows = matrix.rows();
    std::vector<double> x(rows);
    std::vector<double> r(b.begin(), b.end());
    std::vector<double> z(rows);
    std::vector<double> p(rows);
    std::vector<double> q(rows);
    long double rz = 1;
    for (std::uint32_t iteration = 0; iteration < iterations; ++iteration) {
        for (std::size_t i = 0; i < rows; ++i) z[i] = r[i] / matrix.diagonal[i];
        const auto beta = iteration == 0 ? 0 : static_cast<double>(dot(r, z) / rz);
        rz = dot(r, z);
        for (std::size_t i = 0; i < rows; ++i) p[i] = z[i] + beta * p[i];
        for (std::size_t i = 0; i < rows; ++i) q[i] = static_cast<double>(row_times(matrix, i, p));
        const auto alpha = static_cast<double>(rz / dot(p, q));
        for (std::size_t i = 0; i < rows; ++i) x[i] += alpha * p[i];
        for (std::size_t i = 0; i < rows; ++i) r[i] -= alpha * q[i];
    }
    return x;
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
            rest[i] = static_cast<double>(b[i] - row_times(solver.matrix(), i, solution.x));
        }
        solution.residual = ratio_of_norms(rest, b);
        check_solution_so_far(solution, outcome.status, before, limits);
    }
    return solution;
}

void verify_first_iterations(Solver& solver, std::span<const double> b, const Limits& limits) {
    if (dot(b, b) == 0) return; // There were none.
    Outcome outcome = solver.iterate(b, {limits.tolerance, std::min(verified_iterations, limits.iterations)});
    const std::vector<double> reference = iterate_serially(solver.matrix(), b, outcome.iterations);
    for (std::size_t i = 0; i < b.size(); ++i) outcome.x[i] -= reference[i];
    if (!(ratio_of_norms(outcome.x, reference) <= allowed_difference)) {
        throw std::runtime_error(
            fmt::format("wrong: after iteration {}, x differs from that of a serial loop", outcome.iterations));
    }
}

} // namespace conjugate_gradient
