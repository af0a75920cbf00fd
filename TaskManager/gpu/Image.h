#pragma once

#include "program/Api.h"
#include "program/ImageKind.h"
#include "support/ImageFormats.h"

#include <array>
#include <bitset>
#include <cstddef>

namespace ceria::detail {

struct ImageShape {
    ImageKind kind = ImageKind::plane;
    ImageFormat format{};
    std::array<std::size_t, 3> size{1, 1, 1}; ///< In pixels.

    [[nodiscard]] std::size_t row_bytes() const { return size[0] * pixel_bytes(format); }
    [[nodiscard]] std::size_t bytes() const { return row_bytes() * size[1] * size[2]; }
    friend bool operator==(const ImageShape&, const ImageShape&) = default;
};

/// The images of one kind that a device can make.
struct ImageLimits {
    std::bitset<format_count> formats = {}; ///< By `number_of`.
    std::array<std::size_t, 3> largest{};
};
/// By kind.
using AllImageLimits = std::array<ImageLimits, image_kinds.size()>;

/// Pixels in the layout of a device's own choice. A back end derives from it.
struct Image {
    Image(Api api, const ImageShape& shape) : api(api), shape(shape) {}
    Image(const Image&) = delete;
    Image& operator=(const Image&) = delete;
    virtual ~Image() = default;

    const Api api;
    const ImageShape shape;
};

} // namespace ceria::detail
