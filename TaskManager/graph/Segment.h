#pragma once

#include "graph/Access.h"
#include "graph/Region.h"
#include "support/SpinLock.h"

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/set_hook.hpp>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

class SegmentMap;
struct Copy;
struct Failure;
struct Task;

/// A set of places for data: a bit for each device, and one for the host.
using Places = std::uint32_t;
inline constexpr std::size_t most_devices = 31;
inline constexpr Places host_place = Places{1} << most_devices;

constexpr Places device_place(std::size_t device) {
    return Places{1} << device;
}

/// Where the current value of a segment's bytes is. The Directory keeps it.
struct Residence {
    /// The device copies that hold the value. While the host's is stale, one is on `source`, and any others are there
    /// or on its peers.
    boost::container::small_vector<Copy*, 1> holders;
    /// The number of the last list of `source` that writes the bytes in host memory, or 0.
    std::uint64_t home_after = 0;
    std::uint64_t written_by = 0; ///< The serial of the last task to write it on a device.
    std::uint16_t source = 0;
    bool is_stale = false;         ///< The host lacks the value, and no download of it is on its way.
    bool is_zero = false;          ///< It has never been written, so a device can make the value itself.
    bool is_blank_on_host = false; ///< Its host memory still has the zeros of `allocate`, whatever the value is.

    // Placement keeps these, also while there is no copy.
    std::uint16_t age = 0; ///< How often a worker has been chosen without moving the value.
    bool has_moved = false;
};

/// How long bytes may stay on a device, and whether the host is owed them.
enum class Tenure : std::uint8_t {
    lent,    ///< Only while unfinished tasks name them. They are written back.
    adopted, ///< Across waits. They are written back.
    owned,   ///< Across waits. The host gets them when it asks.
};

using SegmentHook = boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                                    boost::intrusive::optimize_size<true>>;

/// Bytes that every unfinished task names either wholly or not at all, but for its `partial_reads`: one run, the
/// rows of a rectangle, or in a Buffer a cuboid. Order, failure marks and residence share it, so that an argument costs
/// one look-up.
struct alignas(cache_line) Segment : SegmentHook {
    /// An entry is out of date once the task's serial differs, so a reader ends without searching the list.
    struct Reader {
        Task* task;
        std::uint64_t serial;
    };

    struct PartialRead {
        Reader reader;
        Access* access;
    };

    std::uintptr_t begin = 0;
    std::uintptr_t end = 0; ///< Of its first row.
    Segment* previous = nullptr;
    Segment* next = nullptr;
    std::uint32_t users = 0;        ///< Accesses of unfinished tasks that cover it.
    std::uint32_t starts = 0;       ///< Those among them that begin here.
    std::uint32_t device_users = 0; ///< Those among the users whose task may still run on a device.
    bool is_indexed = false;
    bool has_gaps = false;
    bool is_reduced = false; ///< `writer` reduces to it.
    Tenure tenure = Tenure::lent;
    Task* writer = nullptr; ///< The last task spawned to write it, until that ends.
    std::shared_ptr<Failure> mark;
    boost::container::small_vector<Reader, 1> readers; ///< Spawned since the last writer.
    Residence residence;

    // Plain lent ranges never touch this cache line.
    alignas(cache_line) std::size_t pitch = 0; ///< This and the next three count only if it `has_gaps`.
    std::size_t plane_pitch = 0;
    std::uint32_t rows = 1;
    std::uint32_t planes = 1;
    std::uint32_t tile_users = 0; ///< Those among the users whose regions have gaps.
    Places through = 0;           ///< Of a Buffer's bytes: where each result is copied.
    SegmentMap* map = nullptr;    ///< Set in the first segment of a tile, for finding the others.
    /// Of a Buffer's bytes: the users that read only some of them. See `SegmentMap::cover_loosely`.
    std::vector<PartialRead> partial_reads;

    [[nodiscard]] std::size_t bytes() const { return has_gaps ? (end - begin) * rows : end - begin; }
    [[nodiscard]] Region region() const {
        return has_gaps ? Region{begin, end - begin, rows, pitch, planes, plane_pitch} : Region{begin, end - begin};
    }
    [[nodiscard]] bool goes_through(Places places) const { return tenure != Tenure::lent && (through & places) != 0; }
    /// Whether its last writer must bring it to the host before it ends.
    [[nodiscard]] bool is_written_back() const { return tenure != Tenure::owned || goes_through(host_place); }

    /// For the first segment of an access.
    [[nodiscard]] bool holds_all_of(const Access& access) const { return end >= access.begin() + access.bytes; }

    void prefetch() const { prefetch_lines<3>(this); }
};

/// The next segment that begins within a tile. Null if there is none before `end`.
Segment* next_in_tile(SegmentMap& map, const Segment& segment, const Region& tile, std::uintptr_t end = Region::none);

/// Visits segments in address order from `first` on, until they reach `bytes`. With a `tile`, it skips those
/// outside it. `visit` may erase the one that it is given.
template <class Visit>
void for_each_segment(Segment& first, std::size_t bytes, const Region* tile, Visit visit) {
    SegmentMap* const map = tile != nullptr && tile->has_gaps() ? first.map : nullptr;
    for (Segment* segment = &first; segment != nullptr;) {
        Segment* next = nullptr;
        if (segment->end - segment->begin < bytes && (bytes -= segment->bytes()) != 0) [[unlikely]] {
            next = map == nullptr ? segment->next : next_in_tile(*map, *segment, *tile);
        }
        visit(*std::exchange(segment, next));
    }
}

/// The same for the segments that make up a region, from the one at its start.
template <class Visit>
void for_each_segment(Segment& first, const Region& region, Visit visit) {
    for_each_segment(first, region.bytes(), &region, visit);
}

/// The same for a linked task's argument, which is mostly one segment. A read may lack part of its first and last.
/// It has one call of `visit`, so that compilers inline it.
template <class Visit>
[[gnu::always_inline]] inline void for_each_segment(const Access& access, Visit visit) {
    if (!access.is_ordered() || access.first == nullptr) return;
    const std::uintptr_t end = access.begin() + access.bytes;
    SegmentMap* const map = access.has_gaps() ? access.first->map : nullptr;
    std::size_t left = access.bytes; // Of a tile.
    Segment* segment = access.first;
    do {
        Segment* next = nullptr;
        if (map != nullptr) [[unlikely]] {
            if ((left -= segment->bytes()) != 0) next = next_in_tile(*map, *segment, access.particulars->region);
        } else if (segment->end < end && segment->next != nullptr && segment->next->begin < end) {
            // A run has all the segments that begin before its end.
            next = segment->next;
        }
        visit(*std::exchange(segment, next));
    } while (segment != nullptr);
}

template <class Holds>
bool all_segments_of(const Access& access, Holds holds) {
    bool all = true;
    for_each_segment(access, [&](const Segment& segment) { all = all && holds(segment); });
    return all;
}

} // namespace ceria::detail
