#pragma once

#include "graph/RegionIndex.h"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ceria::detail {

/// Orders the steps of a bundle by their regions, whatever the shapes. Cutting bytes into runs would take one for each
/// row of each tile.
class TileOrder {
public:
    struct Use {
        Region region;
        std::uint32_t step;
        std::uint32_t level;
        std::uint64_t number = 0; ///< Tells it from others in the index.
    };

    /// Visits the uses that a later one must follow, and some that those follow in turn.
    template <class Visit>
    void for_each_before(const Region& region, bool writes, Visit visit) const {
        writes_.for_each_meeting(region, visit);
        if (writes) reads_.for_each_meeting(region, visit);
    }

    void add(Use use, bool writes) {
        if (writes) {
            forget_within(writes_, use.region);
            forget_within(reads_, use.region);
        }
        use.number = ++uses_;
        (writes ? writes_ : reads_).insert(use.region, use.number, use);
    }

private:
    /// Whatever would follow those follows the write that covers them.
    static void forget_within(RegionIndex<Use>& index, const Region& written) {
        std::vector<Use> covered;
        index.for_each_meeting(written, [&](const Use& use) {
            if (written.contains(use.region)) covered.push_back(use);
        });
        for (const Use& use : covered) index.erase(use.region, use.number);
    }

    RegionIndex<Use> writes_;
    RegionIndex<Use> reads_;
    std::uint64_t uses_ = 0;
};

} // namespace ceria::detail
