#pragma once

#include <ceria/TaskManager.h>

#include <cstddef>
#include <cstdint>

namespace conjugate_gradient {

/// The commands of conjugate_gradient.cl, which describes their arguments.
enum Command : std::uint8_t { Multiply, Advance, Conclude, Turn };

/// The work items of a group. Each takes one row.
inline constexpr std::size_t group_items = 256;

/// The kernels have the same numbers.
enum class Status : std::uint32_t { running, converged, out_of_iterations, not_positive, overflowed };

/// The scalars that one iteration hands to the next. The kernels have the same struct.
struct State {
    double rr;      ///< r · r, for the residual r.
    double rz;      ///< r · z, where z is r divided by the diagonal.
    double beta;    ///< The share of the old direction in the new one.
    double goal_rr; ///< It has converged when `rr` is no larger.
    std::uint32_t iterations_left;
    Status status; ///< Once it is not `running`, further iterations change neither x nor this struct.
};

/// Registers the OpenCL and CUDA kernels and their CPU twins. Call it once for a manager.
void register_commands(ceria::TaskManager& manager);

} // namespace conjugate_gradient
