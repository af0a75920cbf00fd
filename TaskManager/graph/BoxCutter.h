#pragma once

#include "graph/SegmentMap.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace ceria::detail {

/// Covers a box of a Buffer. It cuts along the array's three axes, so that a face of thousands of cells is a few
/// segments and not one for each cell.
class BoxCutter {
public:
    /// Every byte of the box has a segment already.
    BoxCutter(SegmentMap& map, const Region& box, const Lattice& lattice);

    /// Cuts segments until some make up exactly the box, and returns the first.
    Segment& cover();

private:
    /// From `low` up to `high` in bytes, rows and planes.
    struct Cuboid {
        std::array<std::size_t, 3> low;
        std::array<std::size_t, 3> high;

        [[nodiscard]] bool contains(const Cuboid& other) const;
        [[nodiscard]] bool meets(const Cuboid& other) const;
    };

    [[nodiscard]] std::optional<Cuboid> cuboid_of(const Region& region) const;
    [[nodiscard]] Region region_of(const Cuboid& cuboid) const;
    [[nodiscard]] bool is_covered_from(const Segment& first) const;
    /// Cuts a run where rows and planes begin, into at most five cuboids, and trims those.
    void trim_run(Segment& run);
    /// Cuts off what lies outside the box.
    void trim(Segment& segment, Cuboid cuboid);

    SegmentMap& map_;
    Region region_;
    std::size_t pitch_;
    std::size_t plane_pitch_;
    std::uintptr_t origin_; ///< The lowest address at which a plane could begin.
    Cuboid box_;
};

} // namespace ceria::detail
