#include "Network.h"

#include <fmt/core.h>

#include <stdexcept>

namespace bitonic_sort {

std::string kernel_options() {
    return fmt::format("-DTILE_BITS={}", tile_bits);
}

std::vector<Step> steps_for(std::size_t count) {
    if (count > max_count) throw std::length_error(fmt::format("cannot sort more than {} numbers", max_count));

    std::vector<Step> steps;
    const auto add = [&](Command command, int level, bool mirrored) {
        const std::size_t run = command == MergeAcross ? std::size_t{2} << level : tile_size;
        const std::size_t items = (count + run - 1) / run * run / held;
        steps.push_back({command, {static_cast<std::int64_t>(count), level, mirrored}, items});
    };
    if (count > 0) add(SortTiles, 0, true);
    for (int top = tile_bits; std::size_t{1} << top < count; ++top) {
        int level = top;
        for (; level >= tile_bits; level -= 4) add(MergeAcross, level, level == top);
        add(MergeTiles, level, false);
    }
    return steps;
}

} // namespace bitonic_sort
