#include "gpu/FlatTable.h"

#include <algorithm>
#include <cstring>
#include <functional>

namespace ceria::detail {

namespace {

using Sizes = std::array<std::uint32_t, 3>;

/// An entry cannot number more, and a task that has more is worth a launch.
constexpr std::size_t most_groups_a_task = std::size_t{1} << FlatEntry::bits_a_dimension;

/// Few, so that many tasks share each. They are small, since half a group is wasted on average.
constexpr std::array<Sizes, 3> shared_groups{{{64, 1, 1}, {16, 4, 1}, {4, 4, 4}}};
constexpr std::size_t shared_group_size = 64;
/// A range that is wide enough to waste little gets groups this many times as wide, which cost less to list and run.
constexpr std::uint32_t widening = 4;

/// A larger task has too many groups of any size, and this keeps the sums within 32 bits.
constexpr std::size_t most_items_a_task = std::size_t{1} << 26;

Sizes groups_of(const LaunchShape& shape, const Sizes& local) {
    Sizes groups{};
    for (std::size_t d = 0; d < groups.size(); ++d) {
        const auto size = static_cast<std::uint32_t>(shape.global[d]);
        groups[d] = size <= local[d] ? 1 : (size + local[d] - 1) / local[d];
    }
    return groups;
}

/// Takes the widest of the shared groups that is not twice as wasteful as another.
FlatShare regrouped(const Signature& kernel, const LaunchShape& shape, const DeviceLimits& limits) {
    FlatShare best;
    for (const Sizes& local : shared_groups) {
        if (!std::ranges::equal(local, limits.max_local, std::less_equal())) continue;
        const FlatShare share = share_in(shape, local);
        if (best.groups == 0 || 2 * share.groups < best.groups) best = share;
        if (shape.dimensions == 1) break;
    }
    const Sizes wide{widening * best.local[0], best.local[1], best.local[2]};
    const bool may_widen = best.groups != 0 && widening * shared_group_size <= kernel.max_flat_group_size &&
                           wide[0] <= limits.max_local[0] && shape.global[0] >= std::size_t{widening} * wide[0];
    return may_widen ? share_in(shape, wide) : best;
}

struct RangePlaces {
    std::size_t first_range;
    std::size_t stride;
};

RangePlaces places_in(const command::Launch& launch) {
    const Signature& kernel = launch.kernel->signature;
    const std::size_t range = round_up(sizeof(FlatRange), kernel.row_alignment);
    return {round_up(launch.flat_groups() * sizeof(FlatEntry), kernel.row_alignment) + range - sizeof(FlatRange),
            range + kernel.row_size};
}

} // namespace

FlatShare share_in(const LaunchShape& shape, const Sizes& local) {
    const Sizes groups = groups_of(shape, local);
    return {local, groups[0] * groups[1] * groups[2]};
}

FlatShare flat_share_of(const Signature& kernel, const LaunchShape& shape, bool may_regroup,
                        const DeviceLimits& limits) {
    if (!kernel.has_flat_form() || shape.items() > most_items_a_task) return {};
    const bool regroups = may_regroup && kernel.ignores_groups && kernel.max_flat_group_size >= shared_group_size;
    if (!regroups && shape.group_size() > kernel.max_flat_group_size) return {};
    const FlatShare share = regroups ? regrouped(kernel, shape, limits) : share_in(shape, shape.local);
    return share.groups <= most_groups_a_task ? share : FlatShare();
}

std::size_t flat_table_bytes(const command::Launch& launch) {
    const RangePlaces places = places_in(launch);
    return places.first_range + (launch.tasks - 1) * places.stride + sizeof(FlatRange) +
           launch.kernel->signature.row_size;
}

void write_flat_table(const command::Launch& launch, std::byte* table) {
    const RangePlaces places = places_in(launch);
    const std::size_t row_size = launch.kernel->signature.row_size;
    std::byte* next_entry = table;
    for (std::uint32_t task = 0; task < launch.tasks; ++task) {
        const LaunchShape& shape = launch.shape_of(task);
        const auto at = static_cast<std::uint32_t>(places.first_range + task * places.stride);
        FlatRange range{shape.offset, shape.offset, shape.dimensions};
        for (std::size_t d = 0; d < range.end.size(); ++d) range.end[d] += static_cast<std::uint32_t>(shape.global[d]);
        std::memcpy(table + at, &range, sizeof range);
        std::memcpy(table + at + sizeof range, &launch.rows[task * row_size], row_size);

        const Sizes groups = groups_of(shape, launch.flat.local);
        for (std::uint32_t z = 0; z < groups[2]; ++z) {
            for (std::uint32_t y = 0; y < groups[1]; ++y) {
                const std::uint32_t row = (z << FlatEntry::bits_a_dimension | y) << FlatEntry::bits_a_dimension;
                for (FlatEntry entry{at, row}; entry.group < row + groups[0]; ++entry.group) {
                    std::memcpy(next_entry, &entry, sizeof entry);
                    next_entry += sizeof entry;
                }
            }
        }
    }
}

} // namespace ceria::detail
