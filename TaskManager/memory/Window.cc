#include "memory/Window.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// A copy is at most this many times the range for which it is made, unless it is as small a part of the free memory.
constexpr std::uint64_t most_growth = 64;

const Copy* largest_holder(const Segment& segment, std::uint16_t device, const Copy* largest = nullptr) {
    for (const Copy* holder : segment.residence.holders) {
        const bool is_larger = largest == nullptr || holder->allocation.bytes > largest->allocation.bytes;
        if (holder->device == device && !holder->has_gaps && is_larger) largest = holder;
    }
    return largest;
}

/// How many bytes on from an end of the demand are named by unfinished tasks, with no gap, and are in no window yet.
std::uint64_t wanted_beside(const Demand& demand, const Segment& end, Segment* Segment::*step, std::uint16_t device) {
    const std::uint64_t width = demand.region.width;
    std::uint64_t bytes = 0;
    for (const Segment *last = &end, *next = end.*step; next != nullptr; last = std::exchange(next, next->*step)) {
        const Copy* const holder = largest_holder(*next, device);
        if (next->device_users == 0 || next->has_gaps || (last->end != next->begin && next->end != last->begin) ||
            (holder != nullptr && holder->allocation.bytes > width) || bytes + next->bytes() > most_growth / 4 * width)
            break;
        bytes += next->bytes();
    }
    return bytes;
}

} // namespace

Region window_for(const Demand& demand, std::uint16_t device, std::uint64_t most) {
    const Region region = demand.least_window();
    if (demand.first == nullptr || region.has_gaps() || region.width >= most) return region;
    const Region bounds = demand.space != nullptr ? demand.space->bytes : Region{0, UINTPTR_MAX};
    const bool suits_home = demand.space != nullptr && (region.begin - bounds.begin) % demand.least_alignment == 0;
    // A pitched tile's own window is mostly gaps, so it takes a home whenever one fits, and else its band of rows.
    const bool is_pitched = demand.rows == Demand::Rows::as_on_host;
    const std::uint64_t worth = is_pitched ? most : std::max(most_growth * region.width, most / most_growth);
    if (suits_home && bounds.width <= std::min(most, worth)) return bounds;
    if (is_pitched) {
        const std::uint64_t step = std::max({demand.region.plane_pitch, demand.region.pitch, std::size_t{1}});
        return {region.begin, std::min({(region.width + step - 1) / step * step, most, bounds.end() - region.begin})};
    }

    const Copy* outgrown = nullptr;
    const Segment* last = nullptr;
    for_each_segment(*demand.first, region, [&](const Segment& segment) {
        outgrown = largest_holder(segment, device, outgrown);
        last = &segment;
    });
    // One that spans the demand is only misaligned for it.
    if (outgrown == nullptr || outgrown->spans(region)) return region;

    // With as much room ahead as the bytes that must be moved in, each byte of progress costs one byte of moves.
    const Region old = outgrown->region();
    const std::uint64_t overlap = std::min(old.end(), region.end()) - std::max(old.begin, region.begin);
    const bool grows_down = region.begin < old.begin;
    const bool grows_up = region.end() > old.end();
    const std::uint64_t room = (most - region.width) / 2;
    const auto reach = [&](const Segment& end, Segment* Segment::*step, std::uint64_t limit) {
        const std::uint64_t ahead = grows_down && grows_up ? overlap / 2 : overlap;
        return std::min({std::max(ahead, wanted_beside(demand, end, step, device)), room, limit});
    };
    std::uint64_t below = grows_down ? reach(*demand.first, &Segment::previous, region.begin - bounds.begin) : 0;
    below -= below % std::max<std::uint64_t>(demand.least_alignment, widest_alignment);
    const std::uint64_t above = grows_up ? reach(*last, &Segment::next, bounds.end() - region.end()) : 0;
    return {region.begin - below, below + region.width + above};
}

} // namespace ceria::detail
