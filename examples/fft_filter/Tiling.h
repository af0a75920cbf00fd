#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

/// An image of any size is cut into overlapping tiles whose sides are powers of two. A transform wraps round at a
/// tile's edges, and what that spoils is a margin, which is thrown away.
namespace fft_filter {

inline constexpr std::size_t group_items = 256;
inline constexpr std::size_t group_points = 2048; ///< Also the longest side of a tile.

/// The tiles along one side of the image.
struct Axis {
    std::int32_t size;   ///< The image's pixels.
    std::int32_t bits;   ///< The logarithm of a tile's.
    std::int32_t margin; ///< The pixels at each end of a tile that give no result.

    [[nodiscard]] std::int32_t length() const { return 1 << bits; }
    [[nodiscard]] std::int32_t step() const { return length() - 2 * margin; }
    [[nodiscard]] std::int32_t tiles() const { return (size + step() - 1) / step(); }
};

/// Tiles side by side, which go through one chain of tasks. The kernels take it by value.
struct Piece {
    Axis x, y;
    std::int32_t channels;
    std::int32_t colours;   ///< The channels other than alpha.
    std::int32_t left, top; ///< The first pixel of the result.
    std::int32_t first_row; ///< The first row of the image that the tasks are given.
    std::int32_t layers;    ///< The tiles times the colours.
    std::int32_t high_pass;

    /// The complex numbers in its spectra. Two layers share a plane.
    [[nodiscard]] std::size_t points() const { return static_cast<std::size_t>((layers + 1) / 2) << (x.bits + y.bits); }
};

/// The tiles that cover `size` pixels with the least work. `margin` is less than half of `group_points`.
Axis axis_for(std::int32_t size, std::int32_t margin);

/// Pieces that cover the image. The spectra of each take 64 MiB at most.
std::vector<Piece> pieces_for(Axis x, Axis y, std::int32_t channels, bool high_pass);

} // namespace fft_filter
