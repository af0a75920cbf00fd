#pragma once

#include "graph/Space.h"
#include "memory/Copy.h"

#include <algorithm>
#include <cstdint>

namespace ceria::detail {

/// What a task or a delivery needs of a device copy.
struct Demand {
    /// How a tile's rows are to lie.
    enum class Rows : std::uint8_t { packed, evenly_spaced, as_on_host };

    Region region = {};
    Segment* first = nullptr; ///< Null for memory that is the task's own.
    SegmentMap* memory = nullptr;
    const Space* space = nullptr; ///< Null unless the bytes are a Buffer's.
    Use use = Use::read;
    std::uint32_t least_alignment = 1; ///< Of the region's start in a copy that has more.
    Rows rows = Rows::packed;
    std::uintptr_t reach = 0; ///< With `as_on_host`, an address up to which the copy must have room for other ranges.

    /// The smallest copy that could meet it.
    [[nodiscard]] Region least_window() const {
        return rows == Rows::as_on_host ? Region{region.begin, std::max(region.end(), reach) - region.begin} : region;
    }

    /// If so, no copy can have room for it, and a new one should have no more room than it needs.
    [[nodiscard]] bool stands_alone() const {
        if (first == nullptr) return true;
        if (space != nullptr || first->end - first->begin != region.bytes() || !first->residence.holders.empty())
            return false;
        return first->previous == nullptr || std::ranges::none_of(first->previous->residence.holders, &Copy::is_window);
    }
    [[nodiscard]] bool is_aligned_in(const Copy& copy) const {
        return (copy.at(region.begin).offset() & (least_alignment - 1)) == 0;
    }
    [[nodiscard]] bool is_met_by(const Copy& copy) const {
        if (rows == Rows::as_on_host) return copy.spans(least_window()) && is_aligned_in(copy);
        if (!(copy.has_gaps || region.has_gaps() ? copy.region().contains(region) : copy.spans(region))) return false;
        const std::size_t pitch = copy.pitch_of(region);
        return is_aligned_in(copy) && (rows == Rows::evenly_spaced ? pitch != 0 : pitch == region.width);
    }
};

} // namespace ceria::detail
