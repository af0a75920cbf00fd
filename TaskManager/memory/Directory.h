#pragma once

#include "graph/SegmentMap.h"
#include "memory/Arenas.h"
#include "memory/Copy.h"
#include "support/Pool.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Knows which copies of each segment are valid, and owns the device copies.
///
/// It changes when a task joins a list, not when the list runs, so it describes the state that the lists so far will
/// leave. Only the host's side waits for a list to complete.
class Directory final : public CopyCounter {
public:
    void set_device_count(std::size_t count) { devices_.resize(count); }
    void open_device(std::uint16_t device, std::uint64_t budget, std::uint64_t max_arena) {
        devices_[device].arenas.emplace(budget, max_arena);
    }
    [[nodiscard]] Arenas& arenas(std::uint16_t device) { return *devices_[device].arenas; }

    /// Notes that a device has completed its lists up to this number.
    void completed(std::uint16_t device, std::uint64_t list) { devices_[device].completed = list; }

    /// Whether the host has the segment's value now.
    [[nodiscard]] bool is_home(const Segment& segment) const {
        return !segment.residence.is_stale && !is_arriving(segment);
    }
    /// Whether a list that has not completed writes its bytes in host memory, with this value or an older one.
    [[nodiscard]] bool is_arriving(const Segment& segment) const {
        const Residence& residence = segment.residence;
        return residence.home_after != 0 && residence.home_after > devices_[residence.source].completed;
    }
    /// A copy on the device that holds the segment's value, or null.
    [[nodiscard]] static Copy* holder_on(const Segment& segment, std::uint16_t device) {
        for (Copy* holder : segment.residence.holders) {
            if (holder->device == device) return holder;
        }
        return nullptr;
    }

    /// A copy that covers the range at a suitable address, with one hold for the caller: one that has some of it
    /// already, else a new one. Null if there is no room. `reserve` is as for `Arenas::allocate`.
    Copy* copy_for(const Access& access, std::uint16_t device, std::uint64_t alignment, std::uint64_t reserve);
    void release(Copy& copy) {
        if (--copy.holds != 0) return;
        arenas(copy.device).free(copy.allocation);
        copies_.give(copy);
    }

    /// Notes that a copy has, or is being given, the segment's present value.
    static void add_holder(Segment& segment, Copy& copy) {
        ++copy.holds;
        segment.residence.holders.push_back(&copy);
    }
    /// Notes that the task with this serial gives the segment a new value, which only `copy` will hold.
    void write(Segment& segment, Copy& copy, std::uint64_t serial);
    /// Lets go of the segment's copies on one device, and returns how many of them that freed.
    std::size_t drop(Segment& segment, std::uint16_t device);

    void share(const Residence& residence) override;
    void forget(Residence& residence) override;
    void forget_if_home(Segment& segment) override {
        if (is_home(segment)) forget(segment.residence);
    }

private:
    struct DeviceMemory {
        std::optional<Arenas> arenas;
        std::uint64_t completed = 0;
    };

    std::vector<DeviceMemory> devices_;
    Pool<Copy> copies_;
};

} // namespace ceria::detail
