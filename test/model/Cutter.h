#pragma once

#include "Dice.h"
#include "Program.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace ceria::model {

/// Cuts random regions out of larger ones, in the style of one program.
class Cutter {
public:
    /// With `is_long`, ranges are long enough to be copied in pieces, and from pinned memory.
    Cutter(test::Dice& dice, bool is_long) : dice_(dice), is_long_(is_long) {}

    /// The words in a cell of the grid that many regions keep to.
    [[nodiscard]] std::size_t cell() const { return cell_; }
    void keep_to_cells() { ragged_ = 12; }

    Region part_of(const Region& whole);
    Region row_of(const Region& region);
    /// The same words, which if they are a tile or a box are pitched or not by chance.
    Region restyled(Region region);
    /// A region that is likely to overlap this one, and lies within one of `wholes`. It may be the same.
    Region near(const Region& region, const std::vector<Region>& wholes);
    /// A region of the same size within one of `wholes`, of the same shape or another. It may be the same.
    Region as_large_as(const Region& region, const std::vector<Region>& wholes);

private:
    Region tile_in(const Region& whole);
    Region box_in(const Region& whole);
    /// A start and a size within `length`, mostly on a grid of that `side`.
    std::pair<std::size_t, std::size_t> cut(std::size_t length, std::size_t side);
    /// A start and a size within `length`.
    std::pair<std::size_t, std::size_t> stretch(std::size_t length, std::size_t longest);
    std::optional<Region> shifted(Region region);

    test::Dice& dice_;
    bool is_long_;
    std::size_t cell_ = is_long_ ? 32768 : dice_.pick({4, 16, 32});
    std::size_t ld_ = is_long_ ? 1024 : dice_.pick({8, 16});

    // Each is the odds against one choice.
    std::size_t ragged_ = dice_.pick({1, 2, 2, 10});
    std::size_t tiles_ = dice_.odds(1);
    std::size_t odd_tiles_ = dice_.odds(2);
    std::size_t boxes_ = dice_.odds(1);
    std::size_t pitched_ = dice_.pick({0, 1, 2, 3});
};

} // namespace ceria::model
