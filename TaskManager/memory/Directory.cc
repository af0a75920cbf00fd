#include "memory/Directory.h"

#include <algorithm>

namespace ceria::detail {

/// The largest, since a task that writes a slice is often followed by one that reads it with its halo.
Copy* Directory::find_copy(const Demand& demand, std::uint16_t device) const {
    if (Copy* const anchor = anchor_on(demand.space, device); anchor != nullptr && demand.is_met_by(*anchor))
        return anchor;
    Copy* best = nullptr;
    const auto look_at = [&](const Segment& segment) {
        for (Copy* holder : segment.residence.holders) {
            const bool is_larger = best == nullptr || holder->allocation.bytes > best->allocation.bytes;
            if (holder->device == device && is_larger && demand.is_met_by(*holder)) best = holder;
        }
    };
    for_each_segment(*demand.first, demand.region, look_at);
    if (best != nullptr) return best;
    Copy* const home = demand.space != nullptr ? home_of(*demand.memory, device) : nullptr;
    if (home != nullptr && demand.is_met_by(*home)) return home;
    // A window is made with room for the bytes that come next.
    if (const Segment* before = demand.first->previous) look_at(*before);
    return best;
}

Copy* Directory::common_holder(const Access& access, std::uint32_t least_alignment, std::uint16_t device) {
    for (Copy* holder : access.first->residence.holders) {
        bool suits = holder->device == device && !holder->has_gaps && !access.has_gaps() &&
                     (holder->at(access.begin()).offset() & (least_alignment - 1)) == 0;
        for_each_segment(access, [&](const Segment& segment) {
            suits = suits && std::ranges::find(segment.residence.holders, holder) != segment.residence.holders.end();
        });
        if (suits) return holder;
    }
    return nullptr;
}

Copy* Directory::holder_on_peer(const Segment& segment, std::uint16_t device) const {
    const std::uint16_t source = segment.residence.source;
    const DeviceMemory& there = devices_[source];
    if ((devices_[device].peers & device_place(source)) == 0 || (there.peers & device_place(device)) == 0 ||
        is_home(segment))
        return nullptr;
    for (Copy* holder : segment.residence.holders) {
        const bool is_settled = !holder->was_on_loan && (!holder->was_moved_to || holder->moved_in <= there.completed);
        if (holder->device == source && is_settled) return holder;
    }
    return nullptr;
}

/// A Buffer that the host has refilled goes back to its place if it can, since replays are written for that address.
std::optional<Allocation> Directory::former_home(const Demand& demand, std::uint16_t device, std::uint64_t alignment) {
    const auto home = devices_[device].homes.find(demand.memory);
    if (home == devices_[device].homes.end() || home->second.copy != nullptr) return std::nullopt;
    const Allocation& place = home->second.place;
    return place.address.offset() % alignment == 0 && arenas(device).take_again(place) ? std::optional(place)
                                                                                       : std::nullopt;
}

Copy* Directory::make_copy(const Demand& demand, const Region& window, std::uint16_t device, std::uint64_t alignment,
                           bool is_tight) {
    const std::size_t bytes = window.bytes();
    const bool is_home =
        demand.space != nullptr && window == demand.space->bytes && anchor_on(demand.space, device) == nullptr;
    std::optional<Allocation> allocation = is_home && !is_tight ? former_home(demand, device, alignment) : std::nullopt;
    if (!allocation) {
        allocation = is_tight ? arenas(device).allocate_lowest(bytes, alignment, demand.use)
                              : arenas(device).allocate(bytes, alignment, demand.use);
    }
    if (!allocation) return nullptr;
    if (const Copy* upcoming = copies_.upcoming(3)) prefetch_for_write(upcoming, &upcoming->is_lent);
    Copy& copy = copies_.take();
    // Field by field, since wide loads of what was stored a moment ago would stall.
    copy.allocation.address = allocation->address;
    copy.allocation.bytes = bytes;
    copy.allocation.padding = allocation->padding;
    copy.allocation.use = demand.use;
    copy.begin = window.begin;
    copy.used_at = 0;
    copy.is_window = window.width != demand.region.width;
    copy.was_moved_to = copy.was_on_loan = false;
    copy.memory = demand.memory;
    copy.device = device;
    copy.is_lent = demand.first == nullptr || demand.first->tenure == Tenure::lent;
    copy.is_home = is_home;
    if (is_home) {
        // There may be one already, which was not aligned enough.
        if (Copy* const old = std::exchange(devices_[device].homes[demand.memory], {&copy, copy.allocation}).copy)
            old->is_home = false;
    }
    copy.has_gaps = window.has_gaps();
    if (copy.has_gaps) {
        copy.width = window.width;
        copy.pitch = window.pitch;
    }
    return &copy;
}

Copy& Directory::make_anchor(Space& space, std::uint16_t device, DeviceAddress address) {
    Copy& copy = copies_.take();
    copy = {.allocation = {address, space.bytes.width},
            .begin = space.bytes.begin,
            .memory = &space.memory,
            .pins = 1,
            .device = device,
            .is_lent = false,
            .is_home = true};
    devices_[device].homes[&space.memory] = {&copy, copy.allocation};
    return *(space.anchor = &copy);
}

void Directory::forget_homes(Space& space) {
    if (Copy* const anchor = std::exchange(space.anchor, nullptr)) {
        anchor->is_home = false;
        unpin(*anchor);
    }
    for (DeviceMemory& device : devices_) device.homes.erase(&space.memory);
}

void Directory::give_up_home(Copy& copy) {
    devices_[copy.device].homes[copy.memory].copy = nullptr;
    copy.is_home = false;
}

/// Apart, since g++ 12 warns falsely of array bounds when Boost's reallocation is inlined into `add_holder`.
[[gnu::noinline]] void Directory::grow_by(Residence& residence, Copy& holder) {
    residence.holders.push_back(&holder);
}

void Directory::remove_holder(Segment& segment, Copy& copy) {
    auto& holders = segment.residence.holders;
    holders.erase(std::find(holders.begin(), holders.end(), &copy));
    release(copy);
}

Places Directory::abandon(Segment& segment) {
    Places devices = 0;
    for (Copy* holder : segment.residence.holders) {
        devices |= device_place(holder->device);
        release(*holder);
    }
    segment.residence.holders.clear();
    segment.residence.is_stale = false;
    return devices;
}

void Directory::make_sole_holder(Residence& residence, Copy& copy) {
    ++copy.segments;
    for (Copy* holder : residence.holders) release(*holder);
    residence.holders.clear();
    grow_by(residence, copy);
}

void Directory::share(const Residence& residence) {
    for (Copy* holder : residence.holders) ++holder->segments;
}

void Directory::forget(Residence& residence) {
    for (Copy* holder : residence.holders) release(*holder);
    residence.holders.clear();
    residence.home_after = 0;
    residence.written_by = 0;
    residence.source = 0;
    residence.is_stale = residence.is_zero = residence.is_blank_on_host = false;
}

} // namespace ceria::detail
