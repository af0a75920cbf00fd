#include "Reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace conjugate_gradient {
namespace {

constexpr std::uint32_t verified_iterations = 3;

} // namespace

std::vector<double> iterate_serially(const Matrix& matrix, std::span<const double> b, std::uint32_t iterations,
                                     double factor) {
    const std::size_t rows = matrix.rows();
    std::vector<double> x(rows);
    std::vector<double> r(rows);
    std::vector<double> z(rows);
    std::vector<double> p(rows);
    std::vector<double> q(rows);
    for (std::size_t i = 0; i < rows; ++i) r[i] = b[i] * factor;
    long double old_rz = 0;
    for (std::uint32_t iteration = 0; iteration < iterations; ++iteration) {
        for (std::size_t i = 0; i < rows; ++i) z[i] = r[i] / matrix.diagonal[i];
        const long double rz = dot(r, z);
        if (rz == 0) break;
        const double beta = iteration == 0 ? 0 : static_cast<double>(rz / old_rz);
        for (std::size_t i = 0; i < rows; ++i) p[i] = z[i] + beta * p[i];
        for (std::size_t i = 0; i < rows; ++i) q[i] = matrix.row_times<double>(i, p);
        const auto alpha = static_cast<double>(rz / dot(p, q));
        for (std::size_t i = 0; i < rows; ++i) x[i] += alpha * p[i] / factor;
        for (std::size_t i = 0; i < rows; ++i) r[i] -= alpha * q[i];
        old_rz = rz;
    }
    return x;
}

long double relative_distance(std::vector<double> x, std::span<const double> reference) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] -= reference[i];
    return std::sqrt(dot(x, x) / dot(reference, reference));
}

void verify_first_iterations(Solver& solver, std::span<const double> b, const Limits& limits) {
    if (dot(b, b) == 0) return; // There were none.
    const Outcome outcome = solver.iterate(b, {limits.tolerance, std::min(verified_iterations, limits.iterations)});
    const auto serial_x = [&](double factor) {
        return iterate_serially(solver.matrix(), b, outcome.iterations, factor);
    };
    const std::vector<double> reference = serial_x(1);
    // An ill-conditioned matrix magnifies rounding at once. A second serial run shows by about how much.
    const long double allowed = 1e-6 + 1000 * relative_distance(serial_x(0.7), reference);
    if (!(relative_distance(outcome.x, reference) <= allowed)) {
        throw std::runtime_error(
            fmt::format("wrong: after iteration {}, x differs from that of a serial loop", outcome.iterations));
    }
}

} // namespace conjugate_gradient
