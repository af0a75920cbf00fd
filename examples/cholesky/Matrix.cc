#include "Matrix.h"

#include <cblas.h>
#include <lapacke.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <stdexcept>

namespace cholesky {
namespace {

/// From −1 to 1.
double noise(std::uint64_t index) {
    std::uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
}

} // namespace

void fill(std::span<double> matrix, std::size_t size) {
    for (std::size_t row = 0; row < size; ++row) {
        for (std::size_t at = row * size; at <= row * size + row; ++at) matrix[at] = noise(at);
        matrix[row * size + row] += static_cast<double>(size + 1);
    }
}

double tolerance(std::size_t size) {
    return static_cast<double>(size + 16) * std::numeric_limits<double>::epsilon();
}

Probe::Probe(std::span<const double> matrix, std::size_t size) : x_(size), product_(size) {
    for (std::size_t i = 0; i < size; ++i) x_[i] = noise(size * size + i);
    const int n = static_cast<int>(size);
    cblas_dsymv(CblasRowMajor, CblasLower, n, 1, matrix.data(), n, x_.data(), 1, 0, product_.data(), 1);
}

double Probe::residual(std::span<const double> factor) const {
    const int n = static_cast<int>(x_.size());
    std::vector<double> error = x_;
    for (const CBLAS_TRANSPOSE transpose : {CblasTrans, CblasNoTrans}) {
        cblas_dtrmv(CblasRowMajor, CblasLower, transpose, CblasNonUnit, n, factor.data(), n, error.data(), 1);
    }
    cblas_daxpy(n, -1, product_.data(), 1, error.data(), 1);
    return cblas_dnrm2(n, error.data(), 1) / cblas_dnrm2(n, product_.data(), 1);
}

double distance_from_lapack(std::span<const double> factor, std::size_t size) {
    std::vector<double> reference(size * size);
    fill(reference, size);
    const int n = static_cast<int>(size);
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, reference.data(), n) != 0) {
        throw std::domain_error("LAPACK could not factor the matrix");
    }
    double difference = 0;
    double whole = 0;
    for (std::size_t row = 0; row < size; ++row) {
        for (std::size_t at = row * size; at <= row * size + row; ++at) {
            difference += std::pow(factor[at] - reference[at], 2);
            whole += std::pow(reference[at], 2);
        }
    }
    return std::sqrt(difference / whole);
}

} // namespace cholesky
