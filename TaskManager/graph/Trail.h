#pragma once

#include <cstdint>

namespace ceria::detail {

/// Stands for a set of failures whose tasks have ended without the program knowing it yet. See `FailureTrails`.
enum class Trail : std::uint64_t { none };

} // namespace ceria::detail
