#include "graph/WriteLog.h"

#include <algorithm>
#include <functional>

namespace ceria::detail {

namespace {

/// Makes both one, if the second goes on from the first to the right or downwards.
[[gnu::always_inline]] inline bool absorb(Footprint& earlier, const Region& second) {
    Region& first = earlier.region;
    if (first.has_planes() || second.has_planes() || first.pitch != second.pitch) return false;
    const std::size_t width = first.width + second.width;
    if (first.rows == second.rows && first.begin + first.width == second.begin &&
        (!first.has_gaps() || width <= first.pitch)) {
        first = Region::of_rows(first.begin, width, first.rows, first.pitch);
    } else if (first.has_gaps() && first.width == second.width && first.row(first.rows).begin == second.begin) {
        first.rows += second.rows;
    } else {
        return false;
    }
    earlier.lattice.plane_pitch = 0; // It may be no box of that array.
    return true;
}

} // namespace

void WriteLog::add(const Access& access) {
    if (written_.empty() || !absorb(written_.back(), access.region())) return written_.push_back(Footprint::of(access));
    while (written_.size() > 1 && absorb(written_.end()[-2], written_.back().region)) written_.pop_back();
}

void WriteLog::tell(SegmentMap& memory, Copy& home, CopyCounter& copies) {
    const auto write = [&](Segment& segment) { copies.write_in(segment, home); };
    // The large ones first, which may leave nothing for the small ones to cut.
    std::ranges::sort(written_, std::greater(), [](const Footprint& one) { return one.region.bytes(); });
    for (const Footprint& written : std::exchange(written_, {})) {
        const std::vector<Segment*> met = memory.meeting(written.region);
        const auto needs_no_cut = [&](const Segment* segment) {
            return is_shown_by(*segment) || written.region.contains(segment->region());
        };
        if (std::ranges::all_of(met, needs_no_cut)) {
            for (Segment* segment : met) write(*segment);
        } else {
            for_each_segment(memory.cover_range(written), written.region, write);
        }
    }
}

} // namespace ceria::detail
