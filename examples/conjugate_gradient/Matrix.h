#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

namespace conjugate_gradient {

/// Rows and columns count from 0.
struct Entry {
    std::uint32_t row;
    std::uint32_t column;
    double value;
};

/// Says why conjugate gradients cannot solve a system. It does not name the file.
class Unsolvable : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A symmetric matrix with a positive diagonal, in compressed sparse rows. Both triangles are stored.
struct Matrix {
    /// Row i has the entries from `starts[i]` up to `starts[i + 1]`, in the order of their columns.
    std::vector<std::uint32_t> starts;
    std::vector<std::uint32_t> columns;
    std::vector<double> values;
    std::vector<double> diagonal;

    [[nodiscard]] std::size_t rows() const { return diagonal.size(); }

    /// One element of A x, in the precision of `Real`.
    template <class Real>
    [[nodiscard]] Real row_times(std::size_t row, std::span<const double> x) const {
        Real sum = 0;
        for (std::uint32_t i = starts[row]; i < starts[row + 1]; ++i) sum += Real{values[i]} * x[columns[i]];
        return sum;
    }
};

/// Makes a square matrix of fewer than 2³² entries, which lie within it in any order. Those at one place are summed.
/// Throws `Unsolvable` if it is not symmetric, or if a 1 x 1 or 2 x 2 minor shows that it is not positive definite.
/// The memory it takes follows the entries, however large `rows` is.
Matrix assemble(std::uint32_t rows, std::vector<Entry> entries);

/// The built-in matrix: a square net of equal springs, tied down at its edges. Its lower half has diagonal springs too,
/// so those rows have more entries.
Matrix spring_net(std::uint32_t side);

/// Cuts the rows into at most `blocks` runs with about equally many entries, none of them empty. Returns the first row
/// of each, and then the number of rows.
std::vector<std::uint32_t> cut_rows(const Matrix& matrix, std::size_t blocks);

/// u · v in extended precision, where no product of two doubles overflows.
long double dot(std::span<const double> u, std::span<const double> v);

} // namespace conjugate_gradient
