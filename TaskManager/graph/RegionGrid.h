#pragma once

#include "graph/Region.h"
#include "support/IndexTable.h"

#include <cstdint>
#include <vector>

namespace ceria::detail {

/// Numbered regions of one Buffer, which may overlap. It finds those near a region, in a time that does not grow with
/// the number of the others. Nothing is ever taken out.
///
/// Regions of one pitch and about one size share a grid whose cells are no smaller than they are. Each is filed under
/// the cell of its first byte, so a search looks at a few cells of each grid.
class RegionGrid {
public:
    /// Regions begin at an offset from the Buffer's first byte, and are not empty.
    void insert(const Region& region, std::uint32_t number);
    /// Appends the numbers of all that meet the region, once each, and of some that only come near it.
    void find_near(const Region& region, std::vector<std::uint32_t>& numbers) const;

private:
    /// The columns and rows, first and last, that hold a region if memory is cut into rows of some pitch.
    struct Frame {
        std::size_t left, right, top, bottom;

        static Frame of(const Region& region, std::size_t pitch);
        [[nodiscard]] bool meets(const Frame& other) const {
            return left <= other.right && other.left <= right && top <= other.bottom && other.top <= bottom;
        }
    };
    struct Entry {
        Frame frame;
        std::uint32_t number;
        std::uint32_t next; ///< In its cell.
    };
    struct Grid {
        std::size_t pitch;
        unsigned width_bits; ///< Of a cell.
        unsigned height_bits;
        std::vector<Entry> entries = {};
        IndexTable cells = {};

        [[nodiscard]] auto is_in(std::size_t column, std::size_t row) const {
            return [this, column, row](std::uint32_t entry) {
                const Frame& frame = entries[entry].frame;
                return frame.left >> width_bits == column && frame.top >> height_bits == row;
            };
        }
        void find_near(const Frame& frame, std::vector<std::uint32_t>& numbers) const;
    };

    std::vector<Grid> grids_;
};

} // namespace ceria::detail
