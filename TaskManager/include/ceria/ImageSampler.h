#pragma once

#include <ceria/detail/Export.h>

#include <cstdint>

namespace ceria {

/// What a read between pixels gives. `linear` needs an image that is read as floats.
enum class ImageFilter : std::uint8_t { nearest, linear };

/// What a read outside the image gives: the nearest pixel, zeros, or the image again, as it is or mirrored.
enum class ImageEdge : std::uint8_t { clamp, border, repeat, mirror };

/// Whether coordinates count pixels, or go from 0 to 1 across the image.
enum class ImageCoordinates : std::uint8_t { pixels, normalized };

class ImageSampler;

/// How a kernel reads images. It feeds an OpenCL `sampler_t`. A CUDA kernel has no parameter for it: each texture takes
/// the next sampler among the arguments, or else the last. A CPU function takes it as an `ImageSampler`.
///
/// Throws `UsageError` for `repeat` or `mirror` without `normalized`.
CERIA_API ImageSampler sampler(ImageFilter filter = ImageFilter::nearest, ImageEdge edge = ImageEdge::clamp,
                               ImageCoordinates coordinates = ImageCoordinates::pixels);

/// What `sampler` returns. By default it is `sampler()`.
class ImageSampler {
public:
    /// As given to `sampler`.
    [[nodiscard]] constexpr ImageFilter filter() const { return filter_; }
    /// As given to `sampler`.
    [[nodiscard]] constexpr ImageEdge edge() const { return edge_; }
    /// As given to `sampler`.
    [[nodiscard]] constexpr ImageCoordinates coordinates() const { return coordinates_; }

    /// Whether they read alike.
    friend constexpr bool operator==(const ImageSampler&, const ImageSampler&) = default;

private:
    friend ImageSampler sampler(ImageFilter filter, ImageEdge edge, ImageCoordinates coordinates);

    ImageFilter filter_ = ImageFilter::nearest;
    ImageEdge edge_ = ImageEdge::clamp;
    ImageCoordinates coordinates_ = ImageCoordinates::pixels;
};

} // namespace ceria
