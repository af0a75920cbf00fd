#include "Twins.h"

#include "Network.h"

#include <algorithm>
#include <array>

namespace bitonic_sort {
namespace {

using Tile = std::array<std::int32_t, tile_size>;

/// With no branch, so that the loops around it become vector code.
void order(std::int32_t& a, std::int32_t& b) {
    const std::int32_t change = (a ^ b) & -static_cast<std::int32_t>(a > b);
    a ^= change;
    b ^= change;
}

/// One level. Its distance is a constant, which lets the compiler use vectors for the short ones too.
template <int Level, bool Mirrored>
void exchange(Tile& tile) {
    constexpr std::size_t half = std::size_t{1} << Level;
    for (std::size_t run = 0; run < tile_size; run += 2 * half) {
        for (std::size_t i = 0; i < half; ++i)
            order(tile[run + i], tile[run + (Mirrored ? 2 * half - 1 - i : half + i)]);
    }
}

template <int Level = tile_bits - 1>
void merge(Tile& tile, std::int64_t top, bool mirrored) {
    if (Level == top && mirrored) {
        exchange<Level, true>(tile);
    } else if (Level <= top) {
        exchange<Level, false>(tile);
    }
    if constexpr (Level > 0) merge<Level - 1>(tile, top, mirrored);
}

template <class Change>
void for_each_tile(const ceria::Block& block, std::span<std::int32_t> values, const Change& change) {
    Tile tile;
    for (std::size_t first = block.begin() * held; first < block.end() * held; first += tile_size) {
        const std::span part = values.subspan(first, std::min(tile_size, values.size() - first));
        std::fill(std::copy(part.begin(), part.end(), tile.begin()), tile.end(), INT32_MAX);
        change(tile);
        std::copy_n(tile.begin(), part.size(), part.begin());
    }
}

/// Orders `group_items` values from `a` up with as many from `b` up. Those past the end stay where they are.
void order_rows(std::span<std::int32_t> values, std::size_t a, std::size_t b) {
    const std::size_t end = b < values.size() ? std::min(group_items, values.size() - b) : 0;
    for (std::size_t i = 0; i < end; ++i) order(values[a + i], values[b + i]);
}

/// The same, with the second row taken from its end.
void order_rows_mirrored(std::span<std::int32_t> values, std::size_t a, std::size_t b) {
    const std::size_t last = b + group_items - 1;
    const std::size_t begin = last < values.size() ? 0 : last - values.size() + 1;
    for (std::size_t i = begin; i < group_items; ++i) order(values[a + i], values[last - i]);
}

} // namespace

void sort_tiles(const ceria::Block& block, std::span<const std::int64_t> /*params*/, std::span<std::int32_t> values) {
    for_each_tile(block, values, [](Tile& tile) {
        for (int level = 0; level < tile_bits; ++level) merge(tile, level, true);
    });
}

void merge_across(const ceria::Block& block, std::span<const std::int64_t> params, std::span<std::int32_t> values) {
    const std::size_t stride = std::size_t{1} << (params[1] - 3);
    const bool mirrored = params[2] != 0;
    for (std::size_t item = block.begin(); item < block.end(); item += group_items) {
        // What a group's items hold as their value j is one row of neighbours.
        std::array<std::size_t, held> rows{};
        for (std::size_t j = 0; j < held; ++j) {
            const std::size_t below = mirrored && j >= held / 2 ? stride - group_items - item % stride : item % stride;
            rows[j] = (item / stride * held + j) * stride + below;
        }
        for (std::size_t bit = held / 2; bit > 0; bit /= 2) {
            for (std::size_t j = 0; j < held; ++j) {
                if ((j & bit) != 0) continue;
                if (mirrored && bit == held / 2) {
                    order_rows_mirrored(values, rows[j], rows[held - 1 - j]);
                } else {
                    order_rows(values, rows[j], rows[j + bit]);
                }
            }
        }
    }
}

void merge_tiles(const ceria::Block& block, std::span<const std::int64_t> params, std::span<std::int32_t> values) {
    for_each_tile(block, values, [&](Tile& tile) { merge(tile, params[1], false); });
}

} // namespace bitonic_sort
