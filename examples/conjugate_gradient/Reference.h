#pragma once

#include "Solver.h"

#include <span>

namespace conjugate_gradient {

/// Repeats the solver's first iterations in a serial loop, and throws `std::runtime_error` if their x differs. Later
/// iterations cannot be compared, since they magnify the rounding of the sums.
void verify_first_iterations(Solver& solver, std::span<const double> b, const Limits& limits);

} // namespace conjugate_gradient
