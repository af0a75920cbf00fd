#pragma once

#include "Filter.h"

namespace fft_filter {

/// Spawns a task that fails unless every sample of `result` is a plain convolution of `source`, rounded. It uses no
/// FFT and no tiles, and works in double precision.
ceria::HTask spawn_check(ceria::TaskGroup& tasks, Response response, Shape shape, std::span<const std::uint8_t> source,
                         std::span<const std::uint8_t> result);

} // namespace fft_filter
