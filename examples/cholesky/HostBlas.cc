#include "HostBlas.h"

#include <cblas.h>
#include <lapacke.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <vector>

namespace cholesky::host {
namespace {

std::atomic<double> seconds_in_factor{0};

int blas(std::size_t size) {
    return static_cast<int>(size);
}

void require_definite(lapack_int status) {
    if (status != 0) throw std::domain_error("the matrix is not positive definite");
}

void invert_blocks(ceria::Tile<const double> diagonal, ceria::Tile<double> inverses) {
    const std::size_t size = diagonal.rows();
    for (std::size_t first = 0; first < size; first += inverses.cols()) {
        const std::size_t side = std::min(inverses.cols(), size - first);
        for (std::size_t row = first; row < first + side; ++row) {
            std::ranges::fill(inverses.row(row), 0);
            std::copy_n(&diagonal(row, first), row - first + 1, &inverses(row, 0));
        }
        require_definite(
            LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', blas(side), &inverses(first, 0), blas(inverses.ld())));
    }
}

} // namespace

void use_one_thread() {
    openblas_set_num_threads(1);
}

std::string routines() {
    return openblas_get_corename();
}

// A row-major lower triangle is a column-major upper one, which LAPACKE takes without a transposed copy.
void factor_alone(ceria::Tile<double> diagonal) {
    require_definite(
        LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', blas(diagonal.rows()), diagonal.data(), blas(diagonal.ld())));
}

// Every other task waits for this one. Rows that lie a power of two apart crowd each other out of the cache, so it
// works on a packed copy.
void factor(ceria::Tile<double> diagonal, ceria::Tile<double> inverses) {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t size = diagonal.rows();
    thread_local std::vector<double> elements;
    elements.resize(size * (size + 8));
    const ceria::Tile<double> packed = ceria::tile(elements, size + 8, 0, 0, size, size);
    for (std::size_t row = 0; row < size; ++row)
        std::copy_n(diagonal.row(row).begin(), row + 1, packed.row(row).begin());
    factor_alone(packed);
    invert_blocks(packed, inverses);
    for (std::size_t row = 0; row < size; ++row)
        std::copy_n(packed.row(row).begin(), row + 1, diagonal.row(row).begin());
    seconds_in_factor += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double factoring_seconds() {
    return seconds_in_factor;
}

void solve(ceria::Tile<const double> diagonal, ceria::Tile<const double> /*inverses*/, ceria::Tile<double> tile) {
    cblas_dtrsm(CblasRowMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, blas(tile.rows()), blas(tile.cols()),
                1, diagonal.data(), blas(diagonal.ld()), tile.data(), blas(tile.ld()));
}

void update_diagonal(ceria::Tile<const double> left, ceria::Tile<double> diagonal) {
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, blas(diagonal.rows()), blas(left.cols()), -1, left.data(),
                blas(left.ld()), 1, diagonal.data(), blas(diagonal.ld()));
}

void update(ceria::Tile<const double> left, ceria::Tile<const double> right, ceria::Tile<double> tile) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, blas(tile.rows()), blas(tile.cols()), blas(left.cols()), -1,
                left.data(), blas(left.ld()), right.data(), blas(right.ld()), 1, tile.data(), blas(tile.ld()));
}

} // namespace cholesky::host
