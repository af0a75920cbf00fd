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

} // namespace conjugate_gradient
