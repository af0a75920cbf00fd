#pragma once

#include "Solver.h"

#include <cstdint>
#include <span>
#include <vector>

namespace conjugate_gradient {

/// x after so many iterations of a serial loop. It iterates on b times `factor`, and divides x by that. So the factor
/// changes only how the numbers are rounded.
std::vector<double> iterate_serially(const Matrix& matrix, std::span<const double> b, std::uint32_t iterations,
                                     double factor = 1);

/// |x - reference| / |reference|.
long double relative_distance(std::vector<double> x, std::span<const double> reference);

/// Repeats the solver's first iterations in a serial loop, and throws `std::runtime_error` if their x differs. Later
/// iterations cannot be compared, since they magnify the rounding of the sums.
void verify_first_iterations(Solver& solver, std::span<const double> b, const Limits& limits);

} // namespace conjugate_gradient
