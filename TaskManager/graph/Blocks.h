#pragma once

#include "graph/Extras.h"

#include <ceria/Block.h>
#include <ceria/Extent.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// The cutting of an ND-range into blocks of whole work-groups. It looks at nothing but the range, so a task's blocks
/// are the same on every machine.
class Blocks {
public:
    /// The range is not empty.
    Blocks(const Extent& global, const Extent& local, const RangeOffset& offset = {})
        : group_(local.sizes), offset_(offset) {
        const std::size_t items = global.sizes[0] * global.sizes[1] * global.sizes[2];
        std::size_t wanted = std::clamp<std::size_t>(items / items_worth_a_block, 64, 256);
        // The last dimension is cut first, since rows are usually contiguous.
        for (std::size_t d = 3; d-- > 0;) {
            groups_[d] = global.sizes[d] / group_[d];
            cuts_[d] = std::min(groups_[d], wanted);
            wanted /= cuts_[d];
        }
    }

    [[nodiscard]] std::uint32_t count() const { return static_cast<std::uint32_t>(cuts_[0] * cuts_[1] * cuts_[2]); }

    [[nodiscard]] Block operator[](std::size_t index) const {
        Block::Point begin{};
        Block::Point end{};
        for (std::size_t d = 0; d < 3; ++d) {
            begin[d] = boundary(d, index % cuts_[d]);
            end[d] = boundary(d, index % cuts_[d] + 1);
            index /= cuts_[d];
        }
        return {begin, end};
    }

private:
    static constexpr std::size_t items_worth_a_block = 4096;

    [[nodiscard]] std::size_t boundary(std::size_t d, std::size_t cut) const {
        return offset_[d] + (groups_[d] / cuts_[d] * cut + std::min(cut, groups_[d] % cuts_[d])) * group_[d];
    }

    std::array<std::size_t, 3> group_;
    RangeOffset offset_;
    std::array<std::size_t, 3> groups_{};
    std::array<std::size_t, 3> cuts_{};
};

} // namespace ceria::detail
