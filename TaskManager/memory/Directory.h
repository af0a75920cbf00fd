#pragma once

#include "graph/SegmentMap.h"
#include "memory/Arenas.h"
#include "memory/Copy.h"
#include "memory/Demand.h"
#include "support/Pool.h"

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ceria::detail {

/// Knows which copies of each segment are valid, and owns the device copies.
///
/// It changes when a task joins a list, not when the list runs, so it describes the state that the lists so far will
/// leave. Only the host's side waits for a list to complete.
class Directory final : public CopyCounter {
public:
    void set_device_count(std::size_t count) { devices_.resize(count); }
    [[nodiscard]] Arenas& arenas(std::uint16_t device) { return devices_[device].arenas; }
    [[nodiscard]] const Arenas& arenas(std::uint16_t device) const { return devices_[device].arenas; }
    /// Of the Buffer with those segments, or null.
    [[nodiscard]] Copy* home_of(const SegmentMap& memory, std::uint16_t device) const {
        const auto home = devices_[device].homes.find(&memory);
        return home == devices_[device].homes.end() ? nullptr : home->second.copy;
    }
    /// For a Buffer that has ended, and has no copies left.
    void forget_homes(Space& space);

    /// Makes the program's own memory the home of a Buffer that has no copies yet. That **anchor** stays its home on
    /// that device until `forget_homes`, even while it holds nothing.
    Copy& make_anchor(Space& space, std::uint16_t device, DeviceAddress address);
    /// Null unless `space` is of a Buffer that has its anchor on that device.
    [[nodiscard]] static Copy* anchor_on(const Space* space, std::uint16_t device) {
        return space != nullptr && space->anchor != nullptr && space->anchor->device == device ? space->anchor
                                                                                               : nullptr;
    }

    void set_peers(std::uint16_t device, Places peers) { devices_[device].peers = peers; }
    /// Notes that a device has completed its lists up to this number.
    void completed(std::uint16_t device, std::uint64_t list) { devices_[device].completed = list; }

    /// Whether the host has the segment's value now.
    [[nodiscard]] bool is_home(const Segment& segment) const {
        return !segment.residence.is_stale && !is_arriving(segment);
    }
    /// Whether a list that has not completed writes its bytes in host memory, with this value or an older one.
    [[nodiscard]] bool is_arriving(const Segment& segment) const override {
        const Residence& residence = segment.residence;
        return residence.home_after != 0 && residence.home_after > devices_[residence.source].completed;
    }
    [[nodiscard]] static bool holds(const Copy& copy, const Segment& segment) {
        return std::ranges::find(segment.residence.holders, &copy) != segment.residence.holders.end();
    }
    /// A copy on the device that holds the segment's value, or null.
    [[nodiscard]] static Copy* holder_on(const Segment& segment, std::uint16_t device) {
        for (Copy* holder : segment.residence.holders) {
            if (holder->device == device) return holder;
        }
        return nullptr;
    }

    /// A copy from which the device can take a value that the host lacks, or null. The segment's writer has ended.
    [[nodiscard]] Copy* holder_on_peer(const Segment& segment, std::uint16_t device) const;
    /// The one copy that holds a range, if it is on the device and suits it. `find_copy` would give the same.
    [[nodiscard]] static Copy* sole_holder(const Access& access, std::uint32_t least_alignment, std::uint16_t device) {
        const Segment* segment = access.first;
        if (segment->residence.holders.size() != 1) return nullptr;
        Copy* const only = segment->residence.holders.front();
        if (only->device != device || only->has_gaps || access.has_gaps() ||
            ((only->allocation.address.offset() + access.begin() - only->begin) & (least_alignment - 1)) != 0)
            return nullptr;
        if (only->is_home && only->segments == only->memory->rows()) return only;
        for (const std::uintptr_t end = access.begin() + access.bytes; segment->end < end;) {
            if (segment->has_gaps) return nullptr;
            segment = segment->next;
            if (segment->residence.holders.size() != 1 || segment->residence.holders.front() != only) return nullptr;
        }
        return only;
    }
    /// The same for a range whose segments may have other holders too.
    [[nodiscard]] static Copy* common_holder(const Access& access, std::uint32_t least_alignment, std::uint16_t device);
    /// A copy on the device that suits the demand, or null. It is the anchor, or the largest that has some of its
    /// bytes already, or else one that has room for them. The demand does not stand alone.
    [[nodiscard]] Copy* find_copy(const Demand& demand, std::uint16_t device) const;
    /// A copy of `window`, which contains the demand, that holds nothing yet. Null if there is no room. The caller pins
    /// it. `is_tight` chooses `Arenas::allocate_lowest`.
    Copy* make_copy(const Demand& demand, const Region& window, std::uint16_t device, std::uint64_t alignment,
                    bool is_tight);
    /// Takes back a copy that has not been pinned after all.
    void unmake(Copy& copy) { free(copy); }
    void unpin(Copy& copy) {
        if (--copy.pins == 0 && copy.segments == 0) free(copy);
    }

    /// Notes that a copy has, or is being given, the segment's present value.
    static void add_holder(Segment& segment, Copy& copy) {
        ++copy.segments;
        auto& holders = segment.residence.holders;
        if (holders.size() >= holders.capacity()) return grow_by(segment.residence, copy);
        holders.push_back(&copy);
    }
    void remove_holder(Segment& segment, Copy& copy);
    /// Drops the copies of a value that nobody needs any more. Returns the devices that had them.
    Places abandon(Segment& segment);
    /// Notes that the task with this serial gives the segment a new value, which only `copy` will hold.
    void write(Segment& segment, Copy& copy, std::uint64_t serial) {
        Residence& residence = segment.residence;
        if (residence.holders.size() != 1 || residence.holders.front() != &copy) make_sole_holder(residence, copy);
        if (residence.source != copy.device) residence.home_after = 0;
        residence.is_stale = true;
        residence.is_zero = false;
        residence.source = copy.device;
        residence.written_by = serial;
    }

    /// Visits the copies that take room on a device.
    template <class Visit>
    void for_each_copy(std::uint16_t device, Visit visit) {
        copies_.for_each([&](Copy& copy) {
            if (copy.segments + copy.pins != 0 && copy.device == device) visit(copy);
        });
    }

    void share(const Residence& residence) override;
    void write_in(Segment& segment, Copy& copy) override { write(segment, copy, 0); }
    /// Call it too when the host is about to write the bytes.
    void forget(Residence& residence) override;
    void forget_if_home(Segment& segment) override {
        if (segment.tenure == Tenure::lent && is_home(segment)) forget(segment.residence);
    }

private:
    struct Home {
        Copy* copy = nullptr; ///< Null once it has been given up.
        Allocation place;
    };
    struct DeviceMemory {
        Arenas arenas;
        std::uint64_t completed = 0;
        Places peers = 0;
        std::unordered_map<const SegmentMap*, Home> homes; ///< By their Buffers' segments.
    };

    std::optional<Allocation> former_home(const Demand& demand, std::uint16_t device, std::uint64_t alignment);
    void make_sole_holder(Residence& residence, Copy& copy);
    static void grow_by(Residence& residence, Copy& holder);
    void release(Copy& copy) {
        if (--copy.segments != 0) return;
        // A home that has been evicted must not come back into use, and one whose Buffer has gone cannot.
        if (copy.is_home && !copy.is_foreign()) give_up_home(copy);
        if (copy.pins == 0) free(copy);
    }
    void free(Copy& copy) {
        if (copy.is_home) give_up_home(copy);
        if (!copy.is_foreign()) arenas(copy.device).free(copy.allocation);
        copies_.give(copy);
    }
    void give_up_home(Copy& copy);

    std::vector<DeviceMemory> devices_;
    Pool<Copy> copies_;
};

} // namespace ceria::detail
