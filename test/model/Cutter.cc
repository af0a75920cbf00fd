#include "Cutter.h"

#include <algorithm>

namespace ceria::model {

namespace {

bool lies_within(const Region& region, const std::vector<Region>& wholes) {
    return std::ranges::any_of(wholes,
                               [&](const Region& whole) { return region.words_shared_with(whole) == region.size(); });
}

} // namespace

Region Cutter::part_of(const Region& whole) {
    if (whole.ld != 0) {
        const auto [plane, planes] = stretch(whole.planes, whole.planes);
        const auto [row, rows] = stretch(whole.rows, whole.rows);
        const auto [col, cols] = stretch(whole.cols, whole.cols);
        const std::size_t first = whole.start_of(plane * whole.rows + row) + col;
        const Region part{whole.store,     first,  cols,         rows,           whole.ld,
                          whole.col + col, planes, whole.height, whole.row + row};
        return dice_.one_in(3) ? row_of(part) : part;
    }
    if (dice_.one_in(tiles_)) return dice_.one_in(boxes_) ? box_in(whole) : tile_in(whole);
    // Cells of a grid meet again exactly or not at all, and so chain and fuse.
    if (whole.cols >= cell_ && !dice_.one_in(ragged_))
        return {whole.store, whole.first + dice_.below(whole.cols / cell_) * cell_, cell_};
    const auto [first, size] = stretch(whole.cols, dice_.one_in(30) && !is_long_ ? whole.cols : 3 * cell_);
    return {whole.store, whole.first + first, size};
}

/// Most tiles share one matrix. The others have another leading dimension, or another start.
Region Cutter::tile_in(const Region& whole) {
    const bool is_odd = dice_.one_in(odd_tiles_);
    const std::size_t origin = is_odd && dice_.one_in(2) ? dice_.below(std::min(whole.cols, ld_)) : 0;
    const std::size_t wanted = is_odd ? dice_.pick({ld_, 2 * ld_, ld_ / 2, 1 + dice_.below(2 * ld_)}) : ld_;
    const std::size_t ld = std::min(wanted, whole.cols - origin);
    const std::size_t height = (whole.cols - origin) / ld;
    const auto [row, rows] = cut(height, cell_ / (ld_ / 4));
    const auto [col, cols] = cut(ld, ld_ / 4);
    return {whole.store, whole.first + origin + row * ld + col, cols, rows, ld, col};
}

/// Most boxes share one array, whose rows are those of the usual matrix.
Region Cutter::box_in(const Region& whole) {
    const bool is_odd = dice_.one_in(odd_tiles_);
    const std::size_t origin = is_odd ? dice_.below(std::min(whole.cols, ld_)) : 0;
    const std::size_t ld = is_odd && !is_long_ ? 1 + dice_.below(ld_) : ld_;
    const std::size_t height = is_odd ? 1 + dice_.below(5) : is_long_ ? 32 : 4;
    const std::size_t depth = (whole.cols - origin) / (ld * height);
    if (depth == 0) return tile_in(whole);
    const auto [plane, planes] = cut(depth, 2);
    const auto [row, rows] = cut(height, (height + 1) / 2);
    const auto [col, cols] = cut(ld, ld_ / 4);
    const std::size_t first = whole.first + origin + (plane * height + row) * ld + col;
    return {whole.store, first, cols, rows, ld, col, planes, height, row};
}

std::pair<std::size_t, std::size_t> Cutter::cut(std::size_t length, std::size_t side) {
    if (length < side || dice_.one_in(ragged_)) return stretch(length, 3 * side);
    return {dice_.below(length / side) * side, side};
}

std::pair<std::size_t, std::size_t> Cutter::stretch(std::size_t length, std::size_t longest) {
    const std::size_t size = 1 + dice_.below(std::min(length, longest));
    return {dice_.below(length - size + 1), size};
}

Region Cutter::row_of(const Region& region) {
    return {region.store, region.start_of(dice_.below(region.row_count())), region.cols};
}

Region Cutter::restyled(Region region) {
    region.is_pitched = region.ld != 0 && dice_.one_in(pitched_);
    return region;
}

Region Cutter::near(const Region& region, const std::vector<Region>& wholes) {
    if (region.size() == 0) return region;
    for (int tries = 0; tries < 4; ++tries) {
        std::optional<Region> other = dice_.one_in(4) ? part_of(region) : shifted(region);
        if (other && other->ld == 0 && dice_.one_in(4)) other->ld = other->cols; // A tile of one row.
        if (other && lies_within(*other, wholes)) return *other;
    }
    return region;
}

Region Cutter::as_large_as(const Region& region, const std::vector<Region>& wholes) {
    const std::size_t size = region.size();
    const bool may_be_near = dice_.one_in(3);
    for (int tries = 0; tries < 8; ++tries) {
        const Region whole = dice_.among(wholes);
        const Region other = may_be_near ? near(region, wholes) : part_of(whole);
        if (other.size() == size) return other;
        if (whole.ld == 0 && whole.cols >= size && dice_.one_in(3))
            return {whole.store, whole.first + dice_.below(whole.cols - size + 1), size};
    }
    return region;
}

/// It may also grow, as a halo does. A range that moves by the usual count of work items can alias without a race.
std::optional<Region> Cutter::shifted(Region region) {
    const auto move = [&](std::size_t& start, std::size_t& length, std::size_t step) {
        const std::size_t old = start;
        start = dice_.pick({start - std::min(start, step), start, start + step});
        if (start <= old && dice_.one_in(3)) length += 2 * step;
        return start - old;
    };
    if (region.ld == 0) {
        move(region.first, region.cols, dice_.one_in(3) ? 1 + dice_.below(3) : Task().items);
        return region;
    }
    // The planes stay, so a box's array still lies within the store.
    if (!region.is_box()) region.row = (region.first - region.col) / region.ld;
    region.first += move(region.row, region.rows, 1) * region.ld;
    region.first += move(region.col, region.cols, 1);
    const bool fits =
        region.col + region.cols <= region.ld && (!region.is_box() || region.row + region.rows <= region.height);
    return fits ? std::optional(region) : std::nullopt;
}

} // namespace ceria::model
