#include "graph/RegionGrid.h"

#include "support/Scramble.h"

#include <algorithm>
#include <bit>

namespace ceria::detail {

namespace {

/// Runs lie in one endless row.
constexpr std::size_t pitch_of_runs = SIZE_MAX;

std::uint64_t hash_of_cell(std::size_t column, std::size_t row) {
    return column + scramble(row);
}

} // namespace

RegionGrid::Frame RegionGrid::Frame::of(const Region& region, std::size_t pitch) {
    const std::size_t last = region.end() - 1;
    if (pitch == pitch_of_runs) return {region.begin, last, 0, 0};
    const std::size_t left = region.begin % pitch;
    const bool keeps_columns = left + region.width <= pitch && (region.pitch == pitch || region.pitch % pitch == 0) &&
                               (region.plane_pitch == 0 || region.plane_pitch % pitch == 0);
    return {keeps_columns ? left : 0, keeps_columns ? left + region.width - 1 : pitch - 1, region.begin / pitch,
            last / pitch};
}

void RegionGrid::insert(const Region& region, std::uint32_t number) {
    const std::size_t pitch = region.has_gaps() ? region.pitch : pitch_of_runs;
    const Frame frame = Frame::of(region, pitch);
    const auto width_bits = static_cast<unsigned>(std::bit_width(frame.right - frame.left));
    const auto height_bits = static_cast<unsigned>(std::bit_width(frame.bottom - frame.top));
    const auto known = std::ranges::find_if(grids_, [&](const Grid& grid) {
        return grid.pitch == pitch && grid.width_bits == width_bits && grid.height_bits == height_bits;
    });
    Grid& grid = known != grids_.end() ? *known : grids_.emplace_back(Grid{pitch, width_bits, height_bits});
    const std::size_t column = frame.left >> width_bits;
    const std::size_t row = frame.top >> height_bits;
    const auto entry = static_cast<std::uint32_t>(grid.entries.size());
    const std::uint32_t next = grid.cells.put(hash_of_cell(column, row), grid.is_in(column, row), entry);
    grid.entries.push_back({frame, number, next});
}

void RegionGrid::find_near(const Region& region, std::vector<std::uint32_t>& numbers) const {
    for (const Grid& grid : grids_) grid.find_near(Frame::of(region, grid.pitch), numbers);
}

void RegionGrid::Grid::find_near(const Frame& frame, std::vector<std::uint32_t>& numbers) const {
    const auto look_at = [&](const Entry& entry) {
        if (entry.frame.meets(frame)) numbers.push_back(entry.number);
    };
    // An entry that meets the frame may begin almost a cell before it.
    const auto first_cell = [](std::size_t from, unsigned bits) {
        return (from - std::min(from, (std::size_t{1} << bits) - 1)) >> bits;
    };
    const Frame near{first_cell(frame.left, width_bits), frame.right >> width_bits, first_cell(frame.top, height_bits),
                     frame.bottom >> height_bits};
    if ((near.right - near.left + 1) * (near.bottom - near.top + 1) >= entries.size()) {
        std::ranges::for_each(entries, look_at);
        return;
    }
    for (std::size_t row = near.top; row <= near.bottom; ++row) {
        for (std::size_t column = near.left; column <= near.right; ++column) {
            std::uint32_t entry = cells.find(hash_of_cell(column, row), is_in(column, row));
            for (; entry != IndexTable::none; entry = entries[entry].next) look_at(entries[entry]);
        }
    }
}

} // namespace ceria::detail
