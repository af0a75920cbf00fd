#pragma once

#include "Filter.h"

#include <cstdint>
#include <span>
#include <string_view>

/// Reading PNG and JPEG files that are in memory. A damaged one throws `std::runtime_error`.
namespace fft_filter {

/// The shape of the upright image, from the file's header.
Shape shape_of(std::string_view file);

/// Fills `samples`, of that shape, with 8 bits a sample. A photograph is turned as its Exif data says.
void decode(std::string_view file, std::span<std::uint8_t> samples);

} // namespace fft_filter
