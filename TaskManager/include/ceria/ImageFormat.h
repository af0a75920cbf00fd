#pragma once

#include <cstdint>

namespace ceria {

/// The channels of a pixel, in their order in memory. CUDA has `r`, `rg` and `rgba`.
enum class ImageChannels : std::uint8_t { r, rg, rgba, bgra, a, intensity, luminance };

/// How one channel is stored. A kernel reads `unorm` integers as floats from 0 to 1, and `snorm` ones from -1 to 1.
enum class ImageScalar : std::uint8_t { unorm8, snorm8, unorm16, snorm16, u8, i8, u16, i16, u32, i32, f16, f32 };

/// The layout of a pixel, as in `{ImageChannels::rgba, ImageScalar::unorm8}`.
struct ImageFormat {
    ImageChannels channels; ///< Which it has.
    ImageScalar scalar;     ///< What each is.

    /// Whether both parts are the same.
    friend constexpr bool operator==(const ImageFormat&, const ImageFormat&) = default;
};

} // namespace ceria
