#pragma once

#include <cstdint>

namespace ceria::mpi::detail {

/// What one rank can tell of the reason for its binding to cores. A later value overrules an earlier one.
enum class BindingCause : std::uint8_t {
    unknown,
    launchers_default, ///< Open MPI binds each rank unless told otherwise, and to one core if there are few ranks.
    asked_for,
};

/// The cause for the whole job. Under Open MPI 5 only the ranks on `mpirun`'s own machine can see it. MPI has started.
BindingCause cause_of_jobs_binding();

/// Whether this rank was started through a program such as `taskset`.
bool has_own_binding();

} // namespace ceria::mpi::detail
