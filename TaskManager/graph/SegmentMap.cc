#include "graph/SegmentMap.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t longest_walk = 4;

} // namespace

Segment& SegmentMap::cover_among_runs(std::uintptr_t begin, std::uintptr_t end, std::size_t stream) {
    Segment*& finger = fingers_[stream % fingers_.size()];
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

Segment* SegmentMap::from(std::uintptr_t address) {
    const auto after = index_.upper_bound(address);
    Segment* segment = after == index_.begin() ? first_ : &*std::prev(after);
    for (std::size_t steps = 1; segment != nullptr && segment->end <= address; ++steps, segment = segment->next) {
        if (steps % longest_walk != 0) continue;
        index_.insert_before(after, *segment);
        segment->is_indexed = true;
    }
    return segment;
}

Segment& SegmentMap::insert_before(Segment* next, std::uintptr_t begin, std::uintptr_t end) {
    if (const Segment* upcoming = pool_.upcoming(3)) upcoming->prefetch();
    Segment& segment = pool_.take();
    segment.begin = begin;
    segment.end = end;
    segment.next = next;
    segment.previous = std::exchange(next == nullptr ? last_ : next->previous, &segment);
    (segment.previous == nullptr ? first_ : segment.previous->next) = &segment;
    return segment;
}

Segment& SegmentMap::cut(Segment& segment, std::uintptr_t at) {
    Segment& right = insert_before(segment.next, at, segment.end);
    segment.end = at;
    duplicate(segment, right);
    if (segment.has_gaps) set_rows(right, segment.rows, segment.pitch);
    return right;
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

void SegmentMap::join_next(Segment& segment) {
    segment.end = segment.next->end;
    erase(*segment.next);
}

void SegmentMap::erase(Segment& segment) {
    if (std::exchange(segment.is_indexed, false)) index_.erase(index_.iterator_to(segment));
    (segment.next == nullptr ? last_ : segment.next->previous) = segment.previous;
    (segment.previous == nullptr ? first_ : segment.previous->next) = segment.next;
    for (Segment*& finger : fingers_) {
        if (finger == &segment) finger = segment.previous == nullptr ? segment.next : segment.previous;
    }

    if (segment.has_gaps) set_rows(segment, 1, 0);
    if (!segment.residence.holders.empty()) copies_.forget(segment.residence);
    segment.residence.home_after = 0;
    segment.residence.age = 0;
    segment.residence.is_zero = segment.residence.has_moved = false;
    segment.tenure = Tenure::lent;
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
