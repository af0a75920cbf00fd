#pragma once

#include "Plate.h"
#include "common/Png.h"

#include <span>

namespace heat {

/// The plate in bands of 5 °C, from dark to bright. It has a pixel for each cell, or for every nth where a side would
/// be over 2,048.
example::Image picture_of(Size size, std::span<const float> cells);

} // namespace heat
