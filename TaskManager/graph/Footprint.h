#pragma once

#include "graph/Access.h"

namespace ceria::detail {

/// The rows and planes of the array that a tile or a box is cut from, in bytes.
struct Lattice {
    std::uintptr_t plane = 0; ///< Where any of its planes begins.
    std::size_t pitch = 0;
    std::size_t plane_pitch = 0;
};

/// A range's bytes, and the lines along which segments are best cut for it.
struct Footprint {
    Region region;
    Lattice lattice; ///< It has a pitch only for a range with gaps, and planes only for such a box of a Buffer.

    static Footprint of(const Access& access) {
        if (!access.has_gaps()) return {access.region(), {}};
        const Grid& grid = access.particulars->grid;
        const std::size_t size = access.type->size;
        return {access.region(),
                {access.begin() - grid.first_col * size, grid.ld * size,
                 access.space != nullptr ? grid.plane_ld * size : 0}};
    }
};

} // namespace ceria::detail
