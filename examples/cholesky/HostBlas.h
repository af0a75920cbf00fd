#pragma once

#include <ceria/Tile.h>

#include <string>

/// The steps on a CPU worker, with OpenBLAS and LAPACKE.
namespace cholesky::host {

/// Keeps each call on its caller's thread, since the tasks already fill the cores. It holds for the whole process.
void use_one_thread();

/// The processor whose routines OpenBLAS chose. One that it does not know gets slow ones.
std::string routines();

/// Throws `std::domain_error` if the tile is not positive definite.
void factor_alone(ceria::Tile<double> diagonal);
/// Also stacks in `inverses` the inverse of each block along the factor's diagonal. The blocks' side is its width.
void factor(ceria::Tile<double> diagonal, ceria::Tile<double> inverses);
/// The seconds that all calls of `factor` have taken. Every later step waits for each, so they bound a whole run.
double factoring_seconds();
void solve(ceria::Tile<const double> diagonal, ceria::Tile<const double> inverses, ceria::Tile<double> tile);
void update_diagonal(ceria::Tile<const double> left, ceria::Tile<double> diagonal);
void update(ceria::Tile<const double> left, ceria::Tile<const double> right, ceria::Tile<double> tile);

} // namespace cholesky::host
