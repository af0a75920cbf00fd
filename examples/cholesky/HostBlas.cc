#include "HostBlas.h"

#include <cblas.h>
#include <lapacke.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <span>
#include <stdexcept>
#include <vector>

namespace cholesky::host {
namespace {

using Block = ceria::Tile<double>;

/// OpenBLAS's `potrf` and `trtri` are slow beside its BLAS, so blocks are halved down to this side before they get one.
constexpr std::size_t leaf = 8;

/// A row-major lower triangle is a column-major upper one, which LAPACK takes without a transposed copy.
constexpr char lower = 'U';

std::atomic<double> seconds_in_factor{0};

int blas(std::size_t size) {
    return static_cast<int>(size);
}

void require_definite(lapack_int status) {
    if (status != 0) throw std::domain_error("the matrix is not positive definite");
}

template <class T>
ceria::Tile<T> part(ceria::Tile<T> whole, std::size_t row, std::size_t col, std::size_t rows, std::size_t cols) {
    const std::span elements(whole.data(), (whole.rows() - 1) * whole.ld() + whole.cols());
    return ceria::tile(elements, whole.ld(), row, col, rows, cols);
}

void copy_triangle(ceria::Tile<const double> from, Block to) {
    for (std::size_t row = 0; row < from.rows(); ++row) std::copy_n(&from(row, 0), row + 1, &to(row, 0));
}

void invert(Block triangle) {
    const std::size_t size = triangle.rows();
    if (size <= leaf) {
        require_definite(
            LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, lower, 'N', blas(size), triangle.data(), blas(triangle.ld())));
        return;
    }
    const std::size_t half = size / 2;
    const Block top = part(triangle, 0, 0, half, half);
    const Block corner = part(triangle, half, 0, size - half, half);
    const Block bottom = part(triangle, half, half, size - half, size - half);
    invert(top);
    cblas_dtrmm(CblasRowMajor, CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, blas(corner.rows()), blas(half), -1,
                top.data(), blas(top.ld()), corner.data(), blas(corner.ld()));
    // A product with a second inverse would lose digits on an ill-conditioned matrix.
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, blas(corner.rows()), blas(half), 1,
                bottom.data(), blas(bottom.ld()), corner.data(), blas(corner.ld()));
    invert(bottom);
}

/// Solves a narrow panel's lower rows with the factor at its top. `trsm` is slower at this width, and a product with
/// the inverse would lose digits on an ill-conditioned matrix.
void substitute(Block panel) {
    for (std::size_t col = 0; col < panel.cols(); ++col) {
        const double reciprocal = 1 / panel(col, col);
        for (std::size_t row = panel.cols(); row < panel.rows(); ++row) {
            double rest = panel(row, col);
            for (std::size_t k = 0; k < col; ++k) rest -= panel(row, k) * panel(col, k);
            panel(row, col) = rest * reciprocal;
        }
    }
}

/// Factors the square at the top of `panel`, and solves the rows below with it.
void factor_panel(Block panel) {
    const std::size_t width = panel.cols();
    const std::size_t below = panel.rows() - width;
    if (width <= leaf) {
        require_definite(LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, lower, blas(width), panel.data(), blas(panel.ld())));
        substitute(panel);
        return;
    }
    const std::size_t half = width / 2;
    const std::size_t rest = width - half;
    factor_panel(part(panel, 0, 0, panel.rows(), half));
    const Block solved = part(panel, half, 0, rest, half);
    update_diagonal(solved, part(panel, half, half, rest, rest));
    if (below > 0) update(part(panel, width, 0, below, half), solved, part(panel, width, half, below, rest));
    factor_panel(part(panel, half, half, rest + below, rest));
}

void invert_blocks(ceria::Tile<const double> diagonal, Block inverses) {
    const std::size_t size = diagonal.rows();
    for (std::size_t row = 0; row < size; ++row) std::ranges::fill(inverses.row(row), 0);
    for (std::size_t first = 0; first < size; first += inverses.cols()) {
        const std::size_t side = std::min(inverses.cols(), size - first);
        const Block inverse = part(inverses, first, 0, side, side);
        copy_triangle(part(diagonal, first, first, side, side), inverse);
        invert(inverse);
    }
}

} // namespace

void use_one_thread() {
    openblas_set_num_threads(1);
}

std::string routines() {
    return openblas_get_corename();
}

void factor_alone(ceria::Tile<double> diagonal) {
    factor_panel(diagonal);
}

// Every other task waits for this one. Rows that lie a power of two apart crowd each other out of the cache, so it
// works on a packed copy.
void factor(ceria::Tile<double> diagonal, ceria::Tile<double> inverses) {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t size = diagonal.rows();
    thread_local std::vector<double> elements;
    elements.resize(size * (size + 8));
    const Block packed = ceria::tile(elements, size + 8, 0, 0, size, size);
    copy_triangle(diagonal, packed);
    factor_panel(packed);
    invert_blocks(packed, inverses);
    copy_triangle(packed, diagonal);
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
