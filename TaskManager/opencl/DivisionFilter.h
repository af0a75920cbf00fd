#pragma once

#include <csignal>

// OpenCL gives an integer division by zero some value, but x86 raises SIGFPE for it. PoCL's handler steps over the
// instruction, and in PoCL 3.1 does so in the program's own code too. The filter is a handler that gives PoCL only the
// faults in its kernels. Every other SIGFPE has the effect that the program chose for it.

namespace ceria::detail {

/// Remembers PoCL's action for SIGFPE. No filter is installed before this call.
void set_kernel_division_handler(const struct sigaction& action);

/// Whether a filter is needed, and this action for SIGFPE is not a filter.
bool lacks_division_filter(const struct sigaction& present);

/// If it lacks one, puts a filter in front of the present action. Only one thread may call this at a time.
void install_division_filter(const struct sigaction& present);

} // namespace ceria::detail
