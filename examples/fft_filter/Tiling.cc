#include "Tiling.h"

#include <algorithm>
#include <bit>

namespace fft_filter {
namespace {

constexpr std::int32_t least_bits = 6; // A plane then has whole work-groups of rows, and of columns.
constexpr std::int32_t most_bits = std::countr_zero(group_points);
constexpr std::size_t most_points = 2 * group_points * group_points;

/// For each point: its butterflies, and about as much again to load and store it.
std::int64_t work_of(Axis axis) {
    return std::int64_t{axis.tiles()} * axis.length() * (axis.bits + 16);
}

} // namespace

Axis axis_for(std::int32_t size, std::int32_t margin) {
    Axis best{size, most_bits, margin};
    for (Axis axis{size, least_bits, margin}; axis.bits < most_bits; ++axis.bits) {
        if (axis.step() > 0 && work_of(axis) < work_of(best)) best = axis;
    }
    return best;
}

std::vector<Piece> pieces_for(Axis x, Axis y, std::int32_t channels, bool high_pass) {
    const std::int32_t colours = channels < 3 ? 1 : 3;
    const std::int32_t most_tiles = static_cast<std::int32_t>(2 * most_points >> (x.bits + y.bits)) / colours;
    std::vector<Piece> pieces;
    for (std::int32_t top = 0; top < y.size; top += y.step()) {
        for (std::int32_t tile = 0; tile < x.tiles(); tile += most_tiles) {
            pieces.push_back({.x = x,
                              .y = y,
                              .channels = channels,
                              .colours = colours,
                              .left = tile * x.step(),
                              .top = top,
                              .first_row = std::max(0, top - y.margin),
                              .layers = std::min(most_tiles, x.tiles() - tile) * colours,
                              .high_pass = high_pass});
        }
    }
    return pieces;
}

} // namespace fft_filter
