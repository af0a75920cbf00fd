#pragma once

#include <cstddef>
#include <span>
#include <vector>

// The built-in matrix, and two checks of a factor. All of them touch only the lower triangle.

namespace cholesky {

/// Writes a dense, pseudo-random matrix. Its diagonal dominates, so it is positive definite.
void fill(std::span<double> matrix, std::size_t size);

/// The most that rounding can explain, for either check.
double tolerance(std::size_t size);

/// A pseudo-random vector x and its product with a matrix A, which is enough to check a factor in size² operations.
class Probe {
public:
    Probe(std::span<const double> matrix, std::size_t size);

    /// ‖A x − L Lᵀ x‖ / ‖A x‖
    [[nodiscard]] double residual(std::span<const double> factor) const;

private:
    std::vector<double> x_;
    std::vector<double> product_;
};

/// ‖L − R‖ / ‖R‖, where R is what one call of LAPACK's `dpotrf` makes of the built-in matrix.
double distance_from_lapack(std::span<const double> factor, std::size_t size);

} // namespace cholesky
