#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The steps of the sorting network that bitonic_sort.cl describes.
namespace bitonic_sort {

/// The kernels count in 32 bits.
inline constexpr std::size_t max_count = UINT32_MAX;

inline constexpr int tile_bits = 12;
inline constexpr std::size_t tile_size = std::size_t{1} << tile_bits; ///< The values of one work-group.
inline constexpr std::size_t held = 16;                               ///< The values of one work item.
inline constexpr std::size_t group_items = tile_size / held;

enum Command { SortTiles, MergeAcross, MergeTiles };

/// Each command's kernel.
inline constexpr std::array<std::string_view, 3> kernel_names{"sort_tiles", "merge_across", "merge_tiles"};

/// The compiler options that bitonic_sort.cl needs.
std::string kernel_options();

/// One launch over all the values, in groups of `group_items`.
struct Step {
    Command command;
    std::array<std::int64_t, 3> params; ///< The count, the first level, and whether that is mirrored.
    std::size_t items;
};

/// The steps that sort `count` values. Throws `std::length_error` beyond `max_count`.
std::vector<Step> steps_for(std::size_t count);

} // namespace bitonic_sort
