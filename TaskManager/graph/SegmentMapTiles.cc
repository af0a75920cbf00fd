// The part of SegmentMap that keeps a tile in one segment, where a segment for each row would cost a thousand.

#include "graph/SegmentMap.h"

#include <algorithm>
#include <bit>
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

Segment& SegmentMap::cover_among_rectangles(const Region& region, std::size_t column) {
    if (Segment* same = from(region.begin); same != nullptr && same->region() == region) return *same;

    std::vector<Segment*> parts;
    for (Segment* segment : meeting(region)) trim(*segment, region, column, parts);
    std::size_t covered = 0;
    std::size_t pitch = region.pitch;
    for (const Segment* part : parts) {
        covered += part->bytes();
        if (pitch == 0 && part->has_gaps) pitch = part->pitch;
    }
    if (covered != region.bytes()) {
        for (const Region& gap : parts.empty() ? std::vector{region} : stack(gaps_between(region, parts), pitch)) {
            set_rows(insert_before(from(gap.begin), gap.begin, gap.begin + gap.width), gap.rows, gap.pitch);
        }
    }
    return *from(region.begin);
}

std::vector<Segment*> SegmentMap::meeting(const Region& region) {
    Segment* const nearest = from(region.begin);
    if (nearest != nullptr && nearest->region().contains(region)) return {nearest};
    std::vector<Segment*> met;
    // The list leads to those whose first row is within the region's bounds. A rectangle may also reach in from before.
    for (auto entry = rectangles_.begin(); entry != rectangles_.end();) {
        const std::uint32_t span_class = entry->first.first;
        const std::uintptr_t earliest = region.begin - std::min(region.begin, std::uintptr_t{1} << span_class);
        const auto last = rectangles_.lower_bound({span_class, region.begin});
        for (entry = rectangles_.lower_bound({span_class, earliest}); entry != last; ++entry) {
            Segment& segment = *entry->second;
            if (segment.end <= region.begin && region.meets(segment.region())) met.push_back(&segment);
        }
        entry = rectangles_.lower_bound({span_class + 1, 0});
    }
    for (Segment* segment = nearest; segment != nullptr && segment->begin < region.end();
         segment = next_near(*segment, region)) {
        if (region.meets(segment->region())) met.push_back(segment);
    }
    return met;
}

/// A rectangle that starts beside a tile may still meet it further down, so it is not skipped.
Segment* SegmentMap::next_near(const Segment& segment, const Region& region) {
    Segment* const next = segment.next;
    if (next == nullptr || !region.has_gaps() || region.contains(next->begin)) return next;
    const std::uintptr_t resumes = region.edge_after(next->begin);
    const auto starts_before = [&](const auto& entry) { return entry.second->begin < resumes; };
    for (auto entry = rectangles_.begin(); entry != rectangles_.end();
         entry = rectangles_.lower_bound({entry->first.first + 1, 0})) {
        const auto later = rectangles_.lower_bound({entry->first.first, next->begin});
        if (later != rectangles_.end() && later->first.first == entry->first.first && starts_before(*later))
            return next;
    }
    return resumes == Region::none ? nullptr : from(resumes);
}

Segment* next_in_tile(SegmentMap& map, const Segment& segment, const Region& tile) {
    constexpr int longest_walk = 8;
    Segment* next = segment.next;
    for (int steps = 1; !tile.contains(next->begin); ++steps) {
        next = steps % longest_walk == 0 ? map.from(tile.edge_after(next->begin)) : next->next;
    }
    return next;
}

void SegmentMap::trim(Segment& segment, const Region& region, std::size_t column, std::vector<Segment*>& inside) {
    if (region.contains(segment.region())) return inside.push_back(&segment);

    if (!segment.has_gaps && region.has_gaps()) {
        // A run over several of the matrix's rows becomes a rectangle of them, so that one cut serves them all.
        const std::uintptr_t top = region.begin - column;
        const std::size_t first_row = (std::max(segment.begin, top) - top + region.pitch - 1) / region.pitch;
        const std::size_t end_row = std::min(region.rows, (segment.end - top) / region.pitch);
        if (first_row + 2 <= end_row) {
            const std::uintptr_t begin = top + first_row * region.pitch;
            const std::uintptr_t end = top + end_row * region.pitch;
            Segment& rows = segment.begin < begin ? cut(segment, begin) : segment;
            if (end < rows.end) cut_columns(cut(rows, end), region, inside);
            if (&rows != &segment) cut_columns(segment, region, inside);
            rows.end = begin + region.pitch;
            set_rows(rows, end_row - first_row, region.pitch);
            return cut_columns(rows, region, inside);
        }
    }

    Pattern first;
    Pattern later;
    for (Segment* rest = &segment; rest != nullptr;) {
        const Region whole = rest->region();
        first.read(whole.row(0), region);
        std::size_t alike = 1;
        for (; alike < whole.rows; ++alike) {
            later.read(whole.row(alike), region);
            if (later != first) break;
        }
        Segment& band = *std::exchange(rest, alike < whole.rows ? &cut_rows(*rest, alike) : nullptr);
        cut_columns(band, region, inside);
    }
}

void SegmentMap::cut_columns(Segment& segment, const Region& region, std::vector<Segment*>& inside) {
    for (Segment* rest = &segment; rest != nullptr;) {
        if (region.contains(rest->begin)) inside.push_back(rest);
        const std::uintptr_t edge = region.edge_after(rest->begin);
        rest = edge < rest->end ? &cut(*rest, edge) : nullptr;
    }
}

Segment& SegmentMap::cut_rows(Segment& segment, std::size_t rows) {
    const Region whole = segment.region();
    const Region first_below = whole.row(rows);
    Segment& below = insert_before(from(first_below.begin), first_below.begin, first_below.end());
    duplicate(segment, below);
    set_rows(segment, rows, whole.pitch);
    set_rows(below, whole.rows - rows, whole.pitch);
    return below;
}

void SegmentMap::set_rows(Segment& segment, std::size_t rows, std::size_t pitch) {
    if (segment.has_gaps) rectangles_.erase({segment.span_class, segment.begin});
    segment.has_gaps = rows > 1;
    if (!segment.has_gaps) return;
    segment.rows = static_cast<std::uint32_t>(rows);
    segment.pitch = pitch;
    segment.span_class = static_cast<std::uint32_t>(std::bit_width(rows * pitch));
    rectangles_.emplace(std::pair(segment.span_class, segment.begin), &segment);
}

} // namespace ceria::detail
