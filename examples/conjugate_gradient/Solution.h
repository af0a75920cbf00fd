#pragma once

#include "Solver.h"

#include <cstdint>
#include <span>
#include <vector>

namespace conjugate_gradient {

struct Solution {
    std::vector<double> x;
    std::uint32_t iterations = 0;
    double residual = 0; ///< |b - A x| / |b|, worked out on the host from `x`. It is 0 if b is.
};

/// Finds an x whose residual is within the tolerance, or throws `Unsolvable`.
Solution solve(Solver& solver, std::span<const double> b, const Limits& limits, const Watcher& watcher);

/// Repeats the solver's first iterations in a serial loop, and throws `std::runtime_error` if their x differs. Later
/// iterations cannot be compared, since they magnify the rounding of the sums.
void verify_first_iterations(Solver& solver, std::span<const double> b, const Limits& limits);

} // namespace conjugate_gradient
