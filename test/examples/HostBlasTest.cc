#include "Catch.h"

#include "cholesky/HostBlas.h"
#include "cholesky/Steps.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

namespace host_blas_test {

using Elements = std::vector<double>;

constexpr double unset = std::numeric_limits<double>::quiet_NaN();

/// The lower triangle of a Gaussian covariance. Its condition number is about 25 / `ridge`.
Elements covariance(std::size_t size, double ridge) {
    Elements matrix(size * size, unset);
    for (std::size_t row = 0; row < size; ++row) {
        for (std::size_t col = 0; col <= row; ++col)
            matrix[row * size + col] = std::exp(-std::pow(static_cast<double>(row - col) / 10, 2) / 2);
        matrix[row * size + row] += ridge;
    }
    return matrix;
}

ceria::Tile<double> rows_of(Elements& elements, std::size_t cols) {
    return ceria::tile(elements, cols, 0, 0, elements.size() / cols, cols);
}

/// Unlike `std::max`, it keeps a NaN.
double worse(double one, double other) {
    return std::isnan(one) || one > other ? one : other;
}

/// The largest element of A − L Lᵀ.
double backward_error(ceria::Tile<const double> matrix, ceria::Tile<const double> factor) {
    double worst = 0;
    for (std::size_t row = 0; row < matrix.rows(); ++row) {
        for (std::size_t col = 0; col <= row; ++col) {
            long double rest = matrix(row, col);
            for (std::size_t k = 0; k <= col; ++k) rest -= static_cast<long double>(factor(row, k)) * factor(col, k);
            worst = worse(worst, std::abs(static_cast<double>(rest)));
        }
    }
    return worst;
}

/// The largest element of L X − I over the diagonal blocks, which bounds a solve's residual. It reads each X whole, as
/// a device does.
double inverse_error(ceria::Tile<const double> factor, ceria::Tile<const double> inverses) {
    double worst = 0;
    for (std::size_t row = 0; row < factor.rows(); ++row) {
        const std::size_t first = row - row % inverses.cols();
        const std::size_t end = std::min(first + inverses.cols(), factor.rows());
        for (std::size_t col = first; col < end; ++col) {
            long double rest = row == col ? 1 : 0;
            for (std::size_t k = first; k <= row; ++k)
                rest -= static_cast<long double>(factor(row, k)) * inverses(k, col - first);
            worst = worse(worst, std::abs(static_cast<double>(rest)));
        }
    }
    return worst;
}

TEST_CASE("an ill-conditioned tile is factored to working precision") {
    const std::size_t size = GENERATE(1U, 8U, 9U, 64U, 139U);
    const double ridge = GENERATE(1e-8, 1e-12);
    CAPTURE(size, ridge);
    Elements matrix = covariance(size, ridge);
    Elements factor = matrix;
    cholesky::host::factor_alone(rows_of(factor, size));
    CHECK(backward_error(rows_of(matrix, size), rows_of(factor, size)) < 2e-15);
}

TEST_CASE("the inverses are whole, whatever their memory held") {
    const std::size_t size = GENERATE(1U, 9U, 64U, 139U);
    const std::size_t block = cholesky::Tiling{size, size}.block();
    CAPTURE(size);
    Elements matrix = covariance(size, 0.1);
    Elements factor = matrix;
    Elements inverses(size * block, unset);
    cholesky::host::factor(rows_of(factor, size), rows_of(inverses, block));
    CHECK(backward_error(rows_of(matrix, size), rows_of(factor, size)) < 2e-15);
    CHECK(inverse_error(rows_of(factor, size), rows_of(inverses, block)) < 1e-14);
}

TEST_CASE("an ill-conditioned block is inverted as accurately as its condition allows") {
    constexpr std::size_t size = 128;
    const double ridge = GENERATE(1e-8, 1e-12);
    CAPTURE(ridge);
    Elements factor = covariance(size, ridge);
    Elements inverse(size * size, unset);
    cholesky::host::factor(rows_of(factor, size), rows_of(inverse, size));
    // The factor's condition number is the root of the matrix's.
    CHECK(inverse_error(rows_of(factor, size), rows_of(inverse, size)) < 2e-16 * std::sqrt(25 / ridge));
}

TEST_CASE("a negative pivot is refused wherever it lies") {
    constexpr std::size_t size = 37;
    for (std::size_t pivot = 0; pivot < size; ++pivot) {
        CAPTURE(pivot);
        Elements matrix = covariance(size, 0.1);
        matrix[pivot * size + pivot] = -1;
        CHECK_THROWS_AS(cholesky::host::factor_alone(rows_of(matrix, size)), std::domain_error);
    }
}

} // namespace host_blas_test
