#pragma once

#include "Matrix.h"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

// NIST's Matrix Market format, for real numbers. The readers take its coordinate and its array form, and "-" for
// standard input. For a bad file they throw `std::runtime_error`, which names the file, the line and the cause.
namespace conjugate_gradient {

/// Reads a square matrix. It also throws what `assemble` does.
Matrix read_matrix(const std::string& path);

/// Reads a matrix that must have one column and so many rows.
std::vector<double> read_vector(const std::string& path, std::size_t rows);

/// The text of an array of one column. Its numbers read back exactly.
std::string format_vector(std::span<const double> vector);

} // namespace conjugate_gradient
