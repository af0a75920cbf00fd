#include "memory/Budget.h"

#include <algorithm>
#include <numeric>

namespace ceria::detail {

std::uint64_t Budget::next_arena(const Arenas& arenas, std::uint64_t range) const {
    const std::uint64_t left = ceiling_ - std::min(ceiling_, arenas.total());
    if (range > left || Arenas::first_arena + arenas.count() >= DeviceAddress::first_foreign_arena) return 0;
    const std::uint64_t wanted = std::min({std::max(arenas.total(), smallest_step), step_, max_arena_, left});
    // Ranges are often of one size, and what is left over in each arena would add up.
    return std::max(
        range, wanted == left ? left : wanted / round_up(range, widest_alignment) * round_up(range, widest_alignment));
}

std::vector<std::uint64_t> Budget::arenas_for(std::span<const std::uint64_t> ranges, std::uint64_t alignment) const {
    std::vector<std::uint64_t> sizes;
    for (const std::uint64_t range : ranges) {
        if (sizes.empty() || round_up(sizes.back(), alignment) + range > max_arena_) sizes.push_back(0);
        sizes.back() = round_up(sizes.back(), alignment) + range;
    }
    const std::uint64_t others = std::accumulate(sizes.begin(), sizes.end() - 1, std::uint64_t{0});
    const std::uint64_t left = ceiling_ - std::min(ceiling_, others);
    const std::uint64_t roomy =
        std::max(std::min(smallest_step, step_), is_short_ ? 0 : sizes.back() + sizes.back() / 8);
    sizes.back() = std::max(sizes.back(), std::min({roomy, max_arena_, left}));
    return sizes;
}

bool Budget::note_refusal(std::uint64_t held, std::uint64_t asked, std::uint64_t needed) {
    step_ = std::min(step_, asked / 2);
    is_short_ = true;
    // Many tiny arenas would use up the last of the memory, which the driver needs for its own work.
    const bool may_shrink = asked > needed && (held == 0 || asked > smallest_step);
    if (!may_shrink && held != 0) ceiling_ = held;
    return may_shrink;
}

} // namespace ceria::detail
