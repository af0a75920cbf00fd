#pragma once

#include "Program.h"

#include <cstdint>

namespace ceria::model {

/// Seeds that are equal when divided by this have the same `Setup`, so their programs can share a manager.
inline constexpr std::uint64_t batch_size = 25;

/// Each program uses only some of the features, so that those meet often.
Program generate(std::uint64_t seed, Driver driver);

} // namespace ceria::model
