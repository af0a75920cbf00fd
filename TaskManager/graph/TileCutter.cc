#include "graph/TileCutter.h"

#include <algorithm>
#include <map>

namespace ceria::detail {

namespace {

/// How a region cuts a row: whether it has the first byte, and the offsets at which that changes.
struct Pattern {
    bool starts_inside = false;
    std::vector<std::size_t> edges;

    void read(const Region& row, const Region& region) {
        starts_inside = region.contains(row.begin);
        edges.clear();
        for (std::uintptr_t at = region.edge_after(row.begin); at < row.end(); at = region.edge_after(at)) {
            edges.push_back(at - row.begin);
        }
    }

    friend bool operator==(const Pattern&, const Pattern&) = default;
};

/// The runs of a region that none of its parts has, in address order.
std::vector<Region> gaps_between(const Region& region, const std::vector<Segment*>& parts) {
    std::vector<Region> taken;
    for (const Segment* part : parts) {
        const Region rectangle = part->region();
        for (std::size_t row = 0; row < rectangle.rows; ++row) taken.push_back(rectangle.row(row));
    }
    std::sort(taken.begin(), taken.end(), [](const Region& a, const Region& b) { return a.begin < b.begin; });

    std::vector<Region> gaps;
    auto next = taken.begin();
    for (std::size_t row = 0; row < region.rows; ++row) {
        const std::uintptr_t end = region.row(row).end();
        for (std::uintptr_t at = region.row(row).begin; at < end;) {
            const bool is_last = next == taken.end() || next->begin >= end;
            const std::uintptr_t stop = is_last ? end : next->begin;
            if (at < stop) gaps.push_back({at, stop - at});
            at = is_last ? end : (next++)->end();
        }
    }
    return gaps;
}

/// Stacks runs of one width that are `pitch` apart.
std::vector<Region> stack(const std::vector<Region>& runs, std::size_t pitch) {
    std::vector<Region> stacks;
    std::map<std::uintptr_t, std::size_t> by_next_row;
    for (const Region& run : runs) {
        const auto above = by_next_row.extract(run.begin);
        const bool joins = above && stacks[above.mapped()].width == run.width;
        if (joins) {
            ++stacks[above.mapped()].rows;
            stacks[above.mapped()].pitch = pitch;
        } else {
            stacks.push_back(run);
        }
        if (run.width < pitch) by_next_row.emplace(run.begin + pitch, joins ? above.mapped() : stacks.size() - 1);
    }
    return stacks;
}

} // namespace

Segment& TileCutter::cover() {
    for (Segment* segment : map_.meeting(region_)) trim(*segment);
    std::size_t covered = 0;
    std::size_t pitch = region_.pitch;
    for (const Segment* part : inside_) {
        covered += part->bytes();
        if (pitch == 0 && part->has_gaps) pitch = part->pitch;
    }
    if (inside_.empty()) return map_.insert(region_);
    if (covered != region_.bytes()) {
        for (const Region& gap : stack(gaps_between(region_, inside_), pitch)) map_.insert(gap);
    }
    return *map_.from(region_.begin);
}

void TileCutter::trim(Segment& segment) {
    enum class Side : std::uint8_t { inside, outside, both };
    const auto side_of = [&](const Region& part) {
        return region_.contains(part) ? Side::inside : region_.meets(part) ? Side::both : Side::outside;
    };
    for (Segment* rest = &segment; rest != nullptr;) {
        const Region whole = rest->region();
        const Side side = side_of(whole.plane(0));
        std::size_t alike = 1;
        while (side != Side::both && alike < whole.planes && side_of(whole.plane(alike)) == side) ++alike;
        Segment& band = *std::exchange(rest, nullptr);
        if (alike < whole.planes) {
            rest = &map_.split(band, Region::of_planes(whole.plane(0), alike, whole.plane_pitch),
                               Region::of_planes(whole.plane(alike), whole.planes - alike, whole.plane_pitch));
        }
        if (side == Side::inside) inside_.push_back(&band);
        if (side == Side::both) trim_rows(band);
    }
}

void TileCutter::trim_rows(Segment& segment) {
    if (!segment.has_gaps && region_.has_gaps()) {
        // A run over several of the matrix's rows becomes a rectangle of them, so that one cut serves them all.
        const std::uintptr_t top = region_.begin - column_;
        const std::size_t first_row = (std::max(segment.begin, top) - top + region_.pitch - 1) / region_.pitch;
        const std::size_t end_row = std::min(region_.rows, (segment.end - top) / region_.pitch);
        if (first_row + 2 <= end_row) {
            const std::uintptr_t begin = top + first_row * region_.pitch;
            const std::uintptr_t end = top + end_row * region_.pitch;
            Segment& rows = segment.begin < begin ? map_.cut(segment, begin) : segment;
            if (end < rows.end) cut_columns(map_.cut(rows, end));
            if (&rows != &segment) cut_columns(segment);
            map_.reshape(rows, {begin, region_.pitch, end_row - first_row, region_.pitch});
            return cut_columns(rows);
        }
    }

    Pattern first;
    Pattern later;
    for (Segment* rest = &segment; rest != nullptr;) {
        const Region whole = rest->region();
        first.read(whole.row(0), region_);
        std::size_t alike = 1;
        for (; alike < whole.rows; ++alike) {
            later.read(whole.row(alike), region_);
            if (later != first) break;
        }
        Segment& band = *std::exchange(rest, nullptr);
        if (alike < whole.rows) {
            rest = &map_.split(band, {whole.begin, whole.width, alike, whole.pitch},
                               {whole.row(alike).begin, whole.width, whole.rows - alike, whole.pitch});
        }
        cut_columns(band);
    }
}

void TileCutter::cut_columns(Segment& segment) {
    for (Segment* rest = &segment; rest != nullptr;) {
        if (region_.contains(rest->begin)) inside_.push_back(rest);
        const std::uintptr_t edge = region_.edge_after(rest->begin);
        rest = edge < rest->end ? &map_.cut(*rest, edge) : nullptr;
    }
}

} // namespace ceria::detail
