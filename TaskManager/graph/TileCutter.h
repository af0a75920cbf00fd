#pragma once

#include "graph/SegmentMap.h"

#include <cstddef>
#include <vector>

namespace ceria::detail {

/// Covers one region where rectangles are involved. It keeps a tile in few segments, since one for each row could make
/// a thousand.
class TileCutter {
public:
    /// `column` is how far into its matrix's row a tile begins.
    TileCutter(SegmentMap& map, const Region& region, std::size_t column)
        : map_(map), region_(region), column_(column) {}

    /// Cuts and adds segments until some make up exactly the region, and returns the first.
    Segment& cover();
    /// Cuts a segment into parts that lie wholly inside the region or wholly outside it.
    void trim(Segment& segment);

private:
    /// The same for one with no planes.
    void trim_rows(Segment& segment);
    /// The same, where the region cuts all its rows alike.
    void cut_columns(Segment& segment);

    SegmentMap& map_;
    Region region_;
    std::size_t column_;
    std::vector<Segment*> inside_;
};

} // namespace ceria::detail
