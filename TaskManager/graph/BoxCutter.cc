#include "graph/BoxCutter.h"

#include "graph/TileCutter.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

bool BoxCutter::Cuboid::contains(const Cuboid& other) const {
    for (std::size_t axis = 0; axis < 3; ++axis) {
        if (other.low[axis] < low[axis] || high[axis] < other.high[axis]) return false;
    }
    return true;
}

bool BoxCutter::Cuboid::meets(const Cuboid& other) const {
    for (std::size_t axis = 0; axis < 3; ++axis) {
        if (other.high[axis] <= low[axis] || high[axis] <= other.low[axis]) return false;
    }
    return true;
}

BoxCutter::BoxCutter(SegmentMap& map, const Region& box, const Lattice& lattice)
    : map_(map), region_(box), pitch_(lattice.pitch), plane_pitch_(lattice.plane_pitch),
      origin_(lattice.plane % plane_pitch_), box_(cuboid_of(box).value()) {}

std::optional<BoxCutter::Cuboid> BoxCutter::cuboid_of(const Region& region) const {
    if (region.begin < origin_) return std::nullopt;
    const std::size_t height = plane_pitch_ / pitch_;
    // A side that is longer than the array's must be whole rows or planes.
    std::array<std::size_t, 3> size{region.width, 1, 1};
    if (region.width > pitch_) {
        if (region.width % pitch_ != 0) return std::nullopt;
        size = {pitch_, region.width / pitch_, 1};
    }
    if (region.has_planes()) {
        if (region.pitch != pitch_ || region.plane_pitch != plane_pitch_) return std::nullopt;
        size = {region.width, region.rows / region.planes, region.planes};
    } else if (region.has_gaps() && region.pitch == plane_pitch_) {
        size[2] = region.rows;
    } else if (region.has_gaps()) {
        if (region.pitch != pitch_) return std::nullopt;
        size[1] = region.rows;
    }
    if (size[1] > height) {
        if (size[1] % height != 0) return std::nullopt;
        size = {size[0], height, size[1] / height};
    }

    const std::size_t in_plane = (region.begin - origin_) % plane_pitch_;
    const std::array low{in_plane % pitch_, in_plane / pitch_, (region.begin - origin_) / plane_pitch_};
    if (low[0] + size[0] > pitch_ || low[1] + size[1] > height) return std::nullopt;
    return Cuboid{low, {low[0] + size[0], low[1] + size[1], low[2] + size[2]}};
}

Region BoxCutter::region_of(const Cuboid& cuboid) const {
    const auto& [low, high] = cuboid;
    const std::uintptr_t begin = origin_ + low[2] * plane_pitch_ + low[1] * pitch_ + low[0];
    return Region::of_planes(Region::of_rows(begin, high[0] - low[0], high[1] - low[1], pitch_), high[2] - low[2],
                             plane_pitch_);
}

/// The usual case, since a program names the same boxes in each step.
bool BoxCutter::is_covered_from(const Segment& first) const {
    if (first.begin != region_.begin) return false;
    std::size_t left = region_.bytes();
    const std::uintptr_t end = region_.end();
    for (const Segment* segment = &first; segment != nullptr; segment = next_in_tile(map_, *segment, region_, end)) {
        const std::optional<Cuboid> cuboid = cuboid_of(segment->region());
        if (!cuboid || !box_.contains(*cuboid)) return false;
        if ((left -= segment->bytes()) == 0) return true;
    }
    return false;
}

Segment& BoxCutter::cover() {
    if (Segment* const first = map_.from(region_.begin); first != nullptr && is_covered_from(*first)) return *first;
    for (Segment* segment : map_.meeting(region_)) {
        if (const std::optional<Cuboid> cuboid = cuboid_of(segment->region())) {
            trim(*segment, *cuboid);
        } else if (!segment->has_gaps) {
            trim_run(*segment);
        } else {
            TileCutter(map_, region_, 0).trim(*segment);
        }
    }
    return *map_.from(region_.begin);
}

void BoxCutter::trim_run(Segment& run) {
    for (Segment* rest = run.begin < origin_ ? &map_.cut(run, origin_) : &run; rest != nullptr;) {
        const std::size_t offset = rest->begin - origin_;
        const std::size_t width = rest->end - rest->begin;
        // Whole planes if it starts with some, or else whole rows of one plane, or else a part of one row.
        const auto starts_with = [&](std::size_t unit) { return offset % unit == 0 && width >= unit; };
        const std::size_t in_plane = std::min(width, plane_pitch_ - offset % plane_pitch_);
        const std::size_t bytes = starts_with(plane_pitch_) ? width - width % plane_pitch_
                                  : starts_with(pitch_)     ? in_plane - in_plane % pitch_
                                                            : std::min(width, pitch_ - offset % pitch_);
        Segment& piece = *std::exchange(rest, bytes < width ? &map_.cut(*rest, rest->begin + bytes) : nullptr);
        trim(piece, cuboid_of(piece.region()).value());
    }
}

void BoxCutter::trim(Segment& segment, Cuboid cuboid) {
    if (!box_.meets(cuboid)) return;
    Segment* inner = &segment;
    for (const std::size_t axis : {2, 1, 0}) {
        const auto cut_at = [&](std::size_t place) -> Segment& {
            Cuboid lower = cuboid;
            Cuboid upper = cuboid;
            lower.high[axis] = upper.low[axis] = place;
            return map_.split(*inner, region_of(lower), region_of(upper));
        };
        if (cuboid.low[axis] < box_.low[axis]) {
            inner = &cut_at(box_.low[axis]);
            cuboid.low[axis] = box_.low[axis];
        }
        if (box_.high[axis] < cuboid.high[axis]) {
            cut_at(box_.high[axis]);
            cuboid.high[axis] = box_.high[axis];
        }
    }
}

} // namespace ceria::detail
