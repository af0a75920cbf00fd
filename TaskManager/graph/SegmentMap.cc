#include "graph/SegmentMap.h"

#include "graph/BoxCutter.h"
#include "graph/PartialReads.h"
#include "graph/Task.h"
#include "graph/TileCutter.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

namespace ceria::detail {

namespace {

/// Past this many steps along the list, a search of the tree is cheaper.
constexpr std::size_t longest_walk = 4;
/// With fewer users a segment is cheap to cut, and whole reads are cheaper from then on.
constexpr std::uint32_t many_users = 4;
/// How many times its own size a partial read may leave unread at either end.
constexpr std::size_t most_excess = 16;
/// A partial read is made whole if its bytes must be moved. One in so many is taken to be, which bounds the memory.
constexpr std::size_t partial_reads_to_a_cut = 8;
/// Cutting for a box costs about as much as crossing its segments so many times.
constexpr std::uint32_t crossings_between_boxes = 16;
/// A map remembers its searches once it has had so many, in a table of at most 1 MiB.
constexpr std::size_t fewest_remembered = 64;
constexpr std::size_t most_remembered = std::size_t{1} << 16;

} // namespace

[[gnu::flatten]] Segment& SegmentMap::cover_among_runs(std::uintptr_t begin, std::uintptr_t end, Segment*& finger) {
    Segment* next = from(begin, finger);
    if (next != nullptr && next->begin < begin) next = &cut(*next, begin);

    Segment* first = nullptr;
    for (std::uintptr_t at = begin;;) {
        Segment* segment = next;
        if (next == nullptr || next->begin > at) {
            segment = &insert_before(next, at, next == nullptr ? end : std::min(end, next->begin));
        } else if (segment->end > end) {
            cut(*segment, end);
        }
        if (first == nullptr) first = segment;
        if (segment->end == end) {
            finger = segment;
            return *first;
        }
        at = segment->end;
        next = segment->next;
    }
}

void SegmentMap::cover_loosely(Task& task, Access& access, std::size_t stream) {
    // With a limit on the excess, few reads that do not overlap can gather on one segment.
    const auto may_stay = [&](const Segment& segment, std::size_t excess) {
        return excess == 0 || (segment.users >= many_users && excess / most_excess <= access.bytes);
    };
    Segment*& last = fingers_[stream % fingers_.size()];
    Segment* first = from(access.begin(), last);
    if (!may_stay(*first, access.begin() - first->begin)) first = &cut(*first, access.begin());
    for (last = first; last->end < access.end();) last = last->next;
    if (!may_stay(*last, last->end - access.end())) cut(*last, access.end());

    access.first = first;
    for (Segment* segment : {first, first == last ? nullptr : last}) {
        if (segment != nullptr && note_if_partial(*segment, task, access))
            readers_copied_ += segment->users / partial_reads_to_a_cut;
    }
}

/// Rectangles are cut and stacked in ways that know nothing of partial reads.
void SegmentMap::make_reads_whole() {
    for (Segment* segment = first_; segment != nullptr; segment = segment->next) {
        while (segment->tenure != Tenure::lent && has_partial_reads(*segment)) {
            const Access& access = *segment->partial_reads.back().access;
            cut(*segment, access.begin() > segment->begin ? access.begin() : access.end());
        }
    }
}

Segment& SegmentMap::cover_among_rectangles(const Region& region, std::size_t column) {
    if (!std::exchange(has_seen_tiles_, true)) make_reads_whole();
    const auto cover_plane = [&](const Region& plane) -> Segment& {
        Segment* const whole = from(plane.begin);
        return whole != nullptr && whole->region() == plane ? *whole : TileCutter(*this, plane, column).cover();
    };
    // A box of lent memory takes some rectangles for each plane.
    for (std::size_t index = region.planes - 1; index != 0; --index) cover_plane(region.plane(index));
    Segment& first = cover_plane(region.plane(0));
    first.map = this;
    return first;
}

Segment& SegmentMap::cover_box(const Region& box, const Lattice& lattice) {
    if (!std::exchange(has_seen_tiles_, true)) make_reads_whole();
    const std::size_t rows_before = rows_;
    Segment& first = BoxCutter(*this, box, lattice).cover();
    // Boxes that are named again and again need their segments. Only those that keep cutting call for a join.
    extra_steps_ += (rows_ - std::min(rows_, rows_before)) / 2;
    crossings_until_join_ = crossings_between_boxes;
    first.map = this;
    return first;
}

std::vector<Segment*> SegmentMap::meeting(const Region& region) {
    Segment* segment = from(region.begin);
    if (segment != nullptr && segment->region().contains(region)) return {segment};
    std::vector<Segment*> met;
    rectangles_.for_each_meeting(region, [&](Segment* rectangle) { met.push_back(rectangle); });
    while (segment != nullptr && segment->begin < region.end()) {
        if (region.meets({segment->begin, segment->end - segment->begin})) {
            if (!segment->has_gaps) met.push_back(segment);
            segment = segment->next;
        } else {
            // It lies between two of the region's rows, and so may many more.
            segment = from(region.edge_after(segment->begin), segment);
        }
    }
    return met;
}

Segment* next_in_tile(SegmentMap& map, const Segment& segment, const Region& tile, std::uintptr_t end) {
    Segment* next = segment.next;
    for (std::size_t steps = 1; next != nullptr && next->begin < end; ++steps) {
        if (tile.contains(next->begin)) return next;
        next = steps % (2 * longest_walk) == 0 ? map.from(tile.edge_after(next->begin)) : next->next;
    }
    return nullptr;
}

Segment* SegmentMap::from(std::uintptr_t address, Segment* near) {
    for (std::size_t step = 0; near != nullptr && step < longest_walk; ++step) {
        if (near->end <= address) {
            near = near->next;
            if (near == nullptr || address < near->end) return near;
        } else if (near->begin <= address || near->previous == nullptr || near->previous->end <= address) {
            return near;
        } else {
            near = near->previous;
        }
    }
    return from(address);
}

[[gnu::noinline]] Segment* SegmentMap::from(std::uintptr_t address) {
    const auto after = index_.upper_bound(address);
    Segment* segment = after == index_.begin() ? first_ : &*std::prev(after);
    for (std::size_t steps = 1; segment != nullptr && segment->end <= address; ++steps, segment = segment->next) {
        if (steps % longest_walk != 0) continue;
        index_.insert_before(after, *segment);
        segment->is_indexed = true;
    }
    if (segment != nullptr && segment->begin == address) remember(*segment);
    return segment;
}

void SegmentMap::remember(Segment& segment) {
    if (++searches_ > std::max(memo_.size() / 4, fewest_remembered) &&
        memo_.size() < std::min(4 * rows_, most_remembered)) {
        memo_.assign(std::max(4 * memo_.size(), 4 * fewest_remembered), {});
        memo_shift_ = static_cast<unsigned>(std::countl_zero(memo_.size()) + 1);
        searches_ = 0;
    }
    if (!memo_.empty()) memo_[memo_place(segment.begin)] = {segment.begin, &segment};
}

Segment& SegmentMap::insert_before(Segment* next, std::uintptr_t begin, std::uintptr_t end) {
    if (const Segment* upcoming = pool_.upcoming(3)) upcoming->prefetch();
    Segment& segment = pool_.take();
    segment.begin = begin;
    segment.end = end;
    link_before(next, segment);
    return segment;
}

void SegmentMap::link_before(Segment* next, Segment& segment) {
    ++rows_;
    segment.next = next;
    segment.previous = std::exchange(next == nullptr ? last_ : next->previous, &segment);
    (segment.previous == nullptr ? first_ : segment.previous->next) = &segment;
}

Segment& SegmentMap::insert(const Region& region) {
    Segment& segment = insert_before(from(region.begin), region.begin, region.begin + region.width);
    reshape(segment, region);
    return segment;
}

[[gnu::noinline]] Segment& SegmentMap::cut(Segment& segment, std::uintptr_t at) {
    Segment& right = insert_before(segment.next, at, segment.end);
    if (segment.has_gaps) {
        reshape(right, {at, segment.end - at, segment.rows, segment.pitch});
        reshape(segment, {segment.begin, at - segment.begin, segment.rows, segment.pitch});
    }
    segment.end = at;
    drop_ended_readers(segment);
    duplicate(segment, right);
    if (segment.tenure != Tenure::lent && !segment.partial_reads.empty()) share_out_partial_reads(segment, right);
    return right;
}

Segment& SegmentMap::split(Segment& segment, const Region& kept, const Region& rest) {
    reshape(segment, kept);
    Segment& other = insert(rest);
    drop_ended_readers(segment);
    duplicate(segment, other);
    return other;
}

void SegmentMap::reshape(Segment& segment, const Region& region) {
    if (segment.has_gaps) {
        rectangles_.erase(segment.region(), 0);
        rows_ -= segment.rows - 1;
    }
    segment.end = segment.begin + region.width;
    segment.has_gaps = region.has_gaps();
    if (!segment.has_gaps) return;
    segment.rows = static_cast<std::uint32_t>(region.rows);
    segment.pitch = region.pitch;
    segment.planes = static_cast<std::uint32_t>(region.planes);
    segment.plane_pitch = region.plane_pitch;
    rows_ += segment.rows - 1;
    rectangles_.insert(region, 0, &segment);
}

void SegmentMap::replace(std::span<Segment* const> segments, std::span<const Part> parts) {
    // The new segments take their share of the device copies first, or erasing the old ones would free those.
    std::vector<Segment*> fresh;
    fresh.reserve(parts.size());
    for (const Part& part : parts) duplicate(*part.model, *fresh.emplace_back(&pool_.take()));
    for (Segment* segment : segments) erase(*segment);
    for (std::size_t i = 0; i < parts.size(); ++i) {
        fresh[i]->begin = parts[i].region.begin;
        link_before(from(fresh[i]->begin), *fresh[i]);
        reshape(*fresh[i], parts[i].region);
    }
}

void SegmentMap::duplicate(const Segment& from, Segment& to) {
    to.users = from.users;
    to.device_users = from.device_users;
    to.tile_users = from.tile_users;
    to.is_reduced = from.is_reduced;
    to.tenure = from.tenure;
    to.through = from.through;
    to.writer = from.writer;
    to.mark = from.mark;
    to.readers = from.readers;
    readers_copied_ += from.readers.size();
    to.residence = from.residence;
    copies_.share(to.residence);
}

void SegmentMap::erase(Segment& segment) {
    if (remembered(segment.begin) != nullptr) memo_[memo_place(segment.begin)] = {};
    if (std::exchange(segment.is_indexed, false)) index_.erase(index_.iterator_to(segment));
    (segment.next == nullptr ? last_ : segment.next->previous) = segment.previous;
    (segment.previous == nullptr ? first_ : segment.previous->next) = segment.next;
    for (Segment*& finger : fingers_) {
        if (finger == &segment) finger = segment.previous == nullptr ? segment.next : segment.previous;
    }

    if (segment.has_gaps) reshape(segment, segment.region().row(0));
    --rows_;
    if (!segment.residence.holders.empty()) copies_.forget(segment.residence);
    segment.residence.home_after = 0;
    segment.residence.age = 0;
    segment.residence.is_zero = segment.residence.is_blank_on_host = segment.residence.has_moved = false;
    if (std::exchange(segment.tenure, Tenure::lent) != Tenure::lent)
        segment.partial_reads = decltype(segment.partial_reads)();
    segment.users = segment.device_users = 0;
    segment.writer = nullptr;
    segment.mark.reset();
    segment.readers.clear();
    // A pooled node would otherwise keep the largest list that it ever had.
    if (segment.readers.capacity() > 16) segment.readers.shrink_to_fit();
    pool_.give(segment);
}

void SegmentMap::clear() {
    while (last_ != nullptr) erase(*last_);
}

} // namespace ceria::detail
