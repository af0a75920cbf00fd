// The checks that `image`, `sampler` and `symbol` make before there is a task.

#include <ceria/Image.h>

#include "support/ImageFormats.h"
#include "support/SymbolNames.h"

#include <ceria/Error.h>
#include <ceria/Symbol.h>

#include <fmt/format.h>

#include <span>

namespace ceria::detail {

namespace {

/// Both take a range's bytes packed, so a tile loses its pitch.
void prepare_to_attach(Argument& range, std::string_view function) {
    if (range.mode != Mode::in && range.mode != Mode::inout && range.mode != Mode::overwrite)
        throw UsageError(fmt::format("{}() takes the result of in(), inout(), overwrite() or commute()", function));
    if (range.grid.attachment.exists())
        throw UsageError(fmt::format("{}() was given a range that is an image or a symbol already", function));
    range.grid.keeps_pitch = false;
}

/// Integers may pack any channels but `f32`, as a `uint32_t` does four bytes. Bytes and structs may hold anything.
bool may_hold(const Type& elements, ImageScalar scalar) {
    switch (elements.scalar) {
    case Scalar::none:
    case Scalar::i8:
    case Scalar::u8: return true;
    case Scalar::f32: return scalar == ImageScalar::f32;
    case Scalar::f64: return false;
    default: return scalar != ImageScalar::f32;
    }
}

/// Gives a contiguous range the rows and planes of an image of that size.
void shape_as_image(Argument& range, const Extent& size, ImageFormat format) {
    const auto refuse = [&](const std::string& cause) {
        throw UsageError(fmt::format("an image of {{{}}} pixels of {} {}",
                                     fmt::join(std::span(size.sizes).first(size.dimensions), ", "), format_text(format),
                                     cause));
    };
    if (size.negative) throw UsageError("an image's size cannot be negative");
    const auto [width, height, depth] = size.sizes;
    std::size_t row = 0;
    std::size_t plane = 0;
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(width, pixel_bytes(format), &row) || __builtin_mul_overflow(row, height, &plane) ||
        __builtin_mul_overflow(plane, depth, &bytes))
        refuse("is more than any memory holds");
    const std::size_t element = range.type->size;
    if (row % element != 0) refuse(fmt::format("has rows of {} bytes, which split a {}", row, range.type->name));
    if (bytes / element != range.count)
        refuse(fmt::format("takes {} {}, but the range has {}", bytes / element, range.type->name, range.count));
    range.grid.cols = row / element;
    range.grid.rows = height;
    range.grid.planes = depth;
}

} // namespace

void make_image(Argument& range, const Extent& size, ImageFormat format) {
    prepare_to_attach(range, "image");
    Grid& grid = range.grid;
    if (format.channels > ImageChannels::luminance || format.scalar > ImageScalar::f32)
        throw UsageError("image() was given a format that is none of the enumerators");
    if ((grid.ld != 0) == (size.dimensions != 0)) {
        throw UsageError(grid.ld != 0
                             ? "a tile or a box has its own size: give image() only the format"
                             : "a range that is no tile or box needs a size: write image(range, size, format)");
    }
    if (!may_hold(*range.type, format.scalar))
        throw UsageError(fmt::format("a range of {} cannot hold pixels of {}", range.type->name, format_text(format)));
    if (size.dimensions != 0) shape_as_image(range, size, format);
    if (range.count == 0) throw UsageError("an image needs at least one pixel");
    if (const std::size_t row = grid.cols * range.type->size; row % pixel_bytes(format) != 0)
        throw UsageError(fmt::format("a row of {} bytes does not hold whole pixels of {}", row, format_text(format)));
    grid.attachment.format = format;
    grid.attachment.image_dimensions = size.dimensions != 0 ? size.dimensions : grid.plane_ld != 0 ? 3 : 2;
}

void make_symbol(Argument& range, std::string_view name) {
    prepare_to_attach(range, "symbol");
    if (name.starts_with("::")) name.remove_prefix(2);
    if (name.empty()) throw UsageError("symbol() needs the name of a variable");
    range.grid.attachment.symbol = symbol_number(name);
}

} // namespace ceria::detail

ceria::ImageSampler ceria::sampler(ImageFilter filter, ImageEdge edge, ImageCoordinates coordinates) {
    if (filter > ImageFilter::linear || edge > ImageEdge::mirror || coordinates > ImageCoordinates::normalized)
        throw UsageError("sampler() was given a setting that is none of the enumerators");
    if (edge >= ImageEdge::repeat && coordinates != ImageCoordinates::normalized)
        throw UsageError("a sampler can repeat or mirror an image only with ImageCoordinates::normalized");
    ImageSampler made;
    made.filter_ = filter;
    made.edge_ = edge;
    made.coordinates_ = coordinates;
    return made;
}
