#include "graph/SegmentJoiner.h"

#include "graph/PartialReads.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <tuple>
#include <vector>

namespace ceria::detail {

namespace {

/// Visits the rows of the segments in address order, until `visit` returns false.
template <class Visit>
void for_each_row(const std::vector<Segment*>& segments, Visit visit) {
    using Row = std::tuple<std::uintptr_t, std::size_t, const Segment*>; // Its first byte, and its index.
    std::priority_queue<Row, std::vector<Row>, std::greater<>> rows;
    for (auto next = segments.begin(); next != segments.end() || !rows.empty();) {
        if (next != segments.end() && (rows.empty() || (*next)->begin < std::get<0>(rows.top()))) {
            rows.emplace((*next)->begin, 0, *next);
            ++next;
        }
        const auto [begin, index, segment] = rows.top();
        rows.pop();
        const Region whole = segment->region();
        if (index + 1 < whole.rows) rows.emplace(whole.row(index + 1).begin, index + 1, segment);
        if (!visit(Region{begin, whole.width}, *segment)) return;
    }
}

} // namespace

/// What only tells how the bytes came to be as they are does not count: which task wrote them, a download that has
/// arrived, and placement's ages.
bool SegmentJoiner::have_same_state(const Segment& a, const Segment& b) const {
    const Residence& x = a.residence;
    const Residence& y = b.residence;
    if (a.writer != b.writer || a.mark != b.mark || (a.tenure != Tenure::lent && a.through != b.through) ||
        x.is_stale != y.is_stale || x.is_zero != y.is_zero || x.is_blank_on_host != y.is_blank_on_host ||
        !std::ranges::is_permutation(x.holders, y.holders))
        return false;
    if (copies_.is_arriving(a) || copies_.is_arriving(b)) return x.source == y.source && x.home_after == y.home_after;
    return !x.is_stale || x.source == y.source;
}

bool SegmentJoiner::join_runs(Segment& left) {
    Segment& right = *left.next;
    if (left.has_gaps || right.has_gaps || right.tile_users != 0 || !have_same_state(left, right)) return false;
    if (right.tenure != Tenure::lent && has_partial_reads(right)) return false;
    left.end = right.end;
    map_.erase(right);
    return true;
}

bool SegmentJoiner::join_region(Segment& first, const Region& region) {
    // If only runs use a run's segments, none begins inside it and all have as many users, then none ends inside it.
    if (region.has_planes()) return false;
    if (first.users != 0 && (region.has_gaps() || first.tile_users != 0)) return false;
    bool are_alike = true;
    std::vector<Segment*> others;
    for_each_segment(first, region, [&](Segment& segment) {
        if (!are_alike || &segment == &first) return;
        are_alike = segment.users == first.users && segment.starts == 0 && segment.tile_users == 0 &&
                    have_same_state(first, segment);
        others.push_back(&segment);
    });
    if (!are_alike) return false;
    for (Segment* other : others) map_.erase(*other);
    map_.reshape(first, region);
    return true;
}

void SegmentJoiner::join_idle() {
    std::vector<Segment*> idle;
    map_.for_each([&](Segment& segment) {
        if (segment.users == 0 && segment.tenure != Tenure::lent) idle.push_back(&segment);
    });

    std::vector<SegmentMap::Part> parts;
    std::map<std::uintptr_t, std::size_t> by_next_row; // The parts that a run at that address could extend.
    SegmentMap::Part run;
    std::size_t pitch = 0; // Of a rectangle that has a row in `run`.
    const auto finish_run = [&] {
        if (run.model == nullptr) return;
        const auto entry = by_next_row.extract(run.region.begin);
        by_next_row.erase(by_next_row.begin(), by_next_row.lower_bound(run.region.begin));
        std::size_t index = entry ? entry.mapped() : 0;
        if (entry && parts[index].region.width == run.region.width &&
            have_same_state(*parts[index].model, *run.model)) {
            Region& above = parts[index].region;
            pitch = above.pitch = (run.region.begin - above.begin) / above.rows++;
        } else {
            index = parts.size();
            parts.push_back(run);
        }
        if (run.region.width < pitch) by_next_row.emplace(run.region.begin + pitch, index);
    };
    for_each_row(idle, [&](const Region& row, const Segment& segment) {
        if (run.model != nullptr && run.region.end() == row.begin && have_same_state(*run.model, segment)) {
            run.region.width += row.width;
        } else {
            finish_run();
            run = {row, &segment};
            pitch = 0;
        }
        if (segment.has_gaps) pitch = segment.pitch;
        return parts.size() < idle.size();
    });
    finish_run();
    if (parts.size() < idle.size()) map_.replace(idle, parts);
}

} // namespace ceria::detail
