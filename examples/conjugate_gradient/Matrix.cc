#include "Matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace conjugate_gradient {
namespace {

/// How far two mirrored entries may differ, as a share of their diagonal entries. The program that made the matrix may
/// have rounded them differently.
constexpr double allowed_asymmetry = 1e-12;

double value_at(const Matrix& matrix, std::uint32_t row, std::uint32_t column) {
    const auto end = matrix.columns.begin() + matrix.starts[row + 1];
    const auto found = std::lower_bound(matrix.columns.begin() + matrix.starts[row], end, column);
    return found != end && *found == column ? matrix.values[found - matrix.columns.begin()] : 0;
}

void check_off_diagonal(const Matrix& matrix, const Entry& entry) {
    const auto [row, column, value] = entry;
    const double mirrored = value_at(matrix, column, row);
    const double bound = std::sqrt(matrix.diagonal[row]) * std::sqrt(matrix.diagonal[column]);
    if (std::abs(value - mirrored) > allowed_asymmetry * bound) {
        throw Unsolvable(fmt::format("the matrix is not symmetric: entry ({0}, {1}) is {2}, but ({1}, {0}) is {3}",
                                     row + 1, column + 1, value, mirrored));
    }
    if (std::abs(value) >= bound) {
        throw Unsolvable(fmt::format("the matrix is not positive definite: entry ({}, {}) is {}, which is too large "
                                     "beside the diagonal entries {} and {}",
                                     row + 1, column + 1, value, matrix.diagonal[row], matrix.diagonal[column]));
    }
}

} // namespace

Matrix assemble(std::uint32_t rows, std::vector<Entry> entries) {
    // Stable, so that an entry and its mirror image sum their parts in the same order.
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return std::pair(entry.row, entry.column); });

    Matrix matrix;
    matrix.columns.reserve(entries.size());
    matrix.values.reserve(entries.size());
    matrix.starts.push_back(0);
    auto next = entries.begin();
    for (std::uint32_t row = 0; row < rows; ++row) {
        while (next != entries.end() && next->row == row) {
            const std::uint32_t column = next->column;
            double sum = 0;
            for (; next != entries.end() && next->row == row && next->column == column; ++next) sum += next->value;
            if (!std::isfinite(sum)) {
                throw Unsolvable(fmt::format("the sum of the entries at ({}, {}) overflows", row + 1, column + 1));
            }
            if (sum == 0) continue;
            matrix.columns.push_back(column);
            matrix.values.push_back(sum);
        }
        matrix.starts.push_back(static_cast<std::uint32_t>(matrix.values.size()));
        matrix.diagonal.push_back(value_at(matrix, row, row));
        if (matrix.diagonal.back() <= 0) {
            throw Unsolvable(fmt::format("the matrix is not positive definite: diagonal entry ({0}, {0}) is {1}",
                                         row + 1, matrix.diagonal.back()));
        }
    }

    for (std::uint32_t row = 0; row < rows; ++row) {
        for (std::uint32_t i = matrix.starts[row]; i < matrix.starts[row + 1]; ++i) {
            if (matrix.columns[i] != row) check_off_diagonal(matrix, {row, matrix.columns[i], matrix.values[i]});
        }
    }
    return matrix;
}

Matrix spring_net(std::uint32_t side) {
    const std::uint32_t knots = side * side;
    std::vector<Entry> entries;
    for (std::uint32_t knot = 0; knot < knots; ++knot) entries.push_back({knot, knot, 0});
    const auto join = [&](std::uint32_t one, std::uint32_t other) {
        entries[one].value += 1;
        entries[other].value += 1;
        entries.push_back({one, other, -1});
        entries.push_back({other, one, -1});
    };
    for (std::uint32_t knot = 0; knot < knots; ++knot) {
        const std::uint32_t x = knot % side;
        const std::uint32_t y = knot / side;
        if (x == 0 || y == 0 || x == side - 1 || y == side - 1) entries[knot].value += 1;
        if (x > 0) join(knot, knot - 1);
        if (y > 0) join(knot, knot - side);
        if (y > side / 2 && x > 0) join(knot, knot - side - 1);
        if (y > side / 2 && x < side - 1) join(knot, knot - side + 1);
    }
    return assemble(knots, std::move(entries));
}

std::vector<std::uint32_t> cut_rows(const Matrix& matrix, std::size_t blocks) {
    std::vector<std::uint32_t> cuts{0};
    for (std::size_t block = 1; block <= blocks; ++block) {
        const auto start = std::ranges::lower_bound(matrix.starts, matrix.values.size() * block / blocks);
        const auto row = static_cast<std::uint32_t>(start - matrix.starts.begin());
        if (row != cuts.back()) cuts.push_back(row);
    }
    return cuts;
}

long double dot(std::span<const double> u, std::span<const double> v) {
    long double sum = 0;
    for (std::size_t i = 0; i < u.size(); ++i) sum += static_cast<long double>(u[i]) * v[i];
    return sum;
}

} // namespace conjugate_gradient
