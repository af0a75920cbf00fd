#pragma once

#include <ceria/Arguments.h>
#include <ceria/Extent.h>
#include <ceria/ImageFormat.h>
#include <ceria/ImageSampler.h>
#include <ceria/detail/Export.h>

namespace ceria {

namespace detail {

/// `size` has no dimensions for a tile or a box.
CERIA_API void make_image(Argument& range, const Extent& size, ImageFormat format);

} // namespace detail

/// The result of `in`, `inout`, `overwrite` or `commute` as an OpenCL image, or a CUDA texture or surface object.
/// `size` is `{width}`, `{width, height}` or `{width, height, depth}` in pixels, and the range holds just those, row
/// after row. The task is ordered by the range's bytes, as any other.
///
/// A CPU function takes it as a span, or as a `Tile` or `Box` of that shape. Throws `UsageError` if the range does not
/// suit the size and the format.
template <detail::RangeArgument Range>
Range image(Range range, const Extent& size, ImageFormat format) {
    detail::make_image(detail::argument_in(range), size, format);
    return range;
}

/// The same for a tile or a box, which has its own size. Its rows must hold whole pixels.
template <detail::RangeArgument Range>
Range image(Range range, ImageFormat format) {
    detail::make_image(detail::argument_in(range), {}, format);
    return range;
}

} // namespace ceria
