#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ceria::detail {

/// A range is aligned to this, so that it can be copied to an image of any format.
inline constexpr std::uint32_t widest_pixel = 16;

/// What sort of image a kernel's parameter takes.
enum class ImageKind : std::uint8_t {
    line,
    buffer, ///< A line that is only indexed, and may be much longer.
    plane,
    layers, ///< Planes with no filtering between them.
    volume,
};

struct ImageKindFacts {
    std::string_view name; ///< For messages.
    std::string_view opencl_type;
    std::uint8_t dimensions; ///< Of an argument's size.
};

/// In the order of the enumerators.
inline constexpr auto image_kinds = std::to_array<ImageKindFacts>({{"1-D", "image1d_t", 1},
                                                                   {"1-D indexed", "image1d_buffer_t", 1},
                                                                   {"2-D", "image2d_t", 2},
                                                                   {"2-D layered", "image2d_array_t", 3},
                                                                   {"3-D", "image3d_t", 3}});

constexpr const ImageKindFacts& facts_of(ImageKind kind) {
    return image_kinds[static_cast<std::size_t>(kind)];
}

} // namespace ceria::detail
