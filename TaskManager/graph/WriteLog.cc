#include "graph/WriteLog.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace ceria::detail {

namespace {

/// Both as one, if the second goes on from the first to the right or downwards.
std::optional<Region> joined(const Region& first, const Region& second) {
    if (first.has_planes() || second.has_planes() || first.pitch != second.pitch) return std::nullopt;
    const std::size_t width = first.width + second.width;
    if (first.rows == second.rows && first.begin + first.width == second.begin &&
        (!first.has_gaps() || width <= first.pitch))
        return Region::of_rows(first.begin, width, first.rows, first.pitch);
    if (first.has_gaps() && first.width == second.width && first.row(first.rows).begin == second.begin)
        return Region{first.begin, first.width, first.rows + second.rows, first.pitch};
    return std::nullopt;
}

} // namespace

void WriteLog::add(const Access& access) {
    written_.push_back(Footprint::of(access));
    for (; written_.size() > 1; written_.pop_back()) {
        Footprint& earlier = written_.end()[-2];
        const std::optional<Region> both = joined(earlier.region, written_.back().region);
        if (!both) return;
        earlier.region = *both;
        earlier.lattice.plane_pitch = 0; // It may be no box of that array.
    }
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
