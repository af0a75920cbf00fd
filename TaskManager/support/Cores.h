#pragma once

#include <sched.h>

#include <optional>

namespace ceria::detail {

/// The cores on which Ceria's threads may run. Nothing if the system does not say.
using Cores = std::optional<cpu_set_t>;

/// Those of the calling thread. If OpenMP has bound that thread to one of its places, as under `OMP_PROC_BIND`, they
/// are those of all its places.
Cores usable_cores();

} // namespace ceria::detail
