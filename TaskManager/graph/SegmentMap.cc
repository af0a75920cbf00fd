#include "graph/SegmentMap.h"

#include <algorithm>

namespace ceria::detail {

Segment& SegmentMap::cover(std::uintptr_t begin, std::uintptr_t end, std::size_t stream) {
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
    if (near != nullptr && near->begin <= address) {
        if (address < near->end) return near;
        if (near->next == nullptr || address < near->next->end) return near->next;
    }
    return from(address);
}

Segment* SegmentMap::from(std::uintptr_t address) {
    const auto after = tree_.upper_bound(address);
    Segment* const next = after == tree_.end() ? nullptr : &*after;
    Segment* const before = next == nullptr ? last_ : next->previous;
    return before != nullptr && address < before->end ? before : next;
}

Segment& SegmentMap::insert_before(Segment* next, std::uintptr_t begin, std::uintptr_t end) {
    Segment& segment = pool_.take();
    segment.begin = begin;
    segment.end = end;
    segment.next = next;
    segment.previous = std::exchange(next == nullptr ? last_ : next->previous, &segment);
    if (segment.previous != nullptr) segment.previous->next = &segment;
    if (next == nullptr) {
        tree_.push_back(segment);
    } else {
        tree_.insert_before(tree_.iterator_to(*next), segment);
    }
    return segment;
}

Segment& SegmentMap::cut(Segment& segment, std::uintptr_t at) {
    Segment& right = insert_before(segment.next, at, segment.end);
    segment.end = at;
    right.users = segment.users;
    right.writer = segment.writer;
    right.mark = segment.mark;
    right.readers = segment.readers;
    right.residence = segment.residence;
    copies_.share(right.residence);
    return right;
}

void SegmentMap::join_next(Segment& segment) {
    segment.end = segment.next->end;
    erase(*segment.next);
}

void SegmentMap::erase(Segment& segment) {
    tree_.erase(tree_.iterator_to(segment));
    (segment.next == nullptr ? last_ : segment.next->previous) = segment.previous;
    if (segment.previous != nullptr) segment.previous->next = segment.next;
    for (Segment*& finger : fingers_) {
        if (finger == &segment) finger = segment.previous;
    }

    if (!segment.residence.holders.empty()) copies_.forget(segment.residence);
    segment.users = 0;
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
