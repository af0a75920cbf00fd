#pragma once

#include "memory/Arenas.h"

#include <ceria/detail/DefaultBudget.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// Arenas to be made on a device.
struct Growth {
    std::uint16_t device = 0;
    std::uint32_t first = 0;   ///< The number that the first of them gets.
    std::uint32_t dropped = 0; ///< How many old ones, from that number on, are freed before.
    std::vector<std::uint64_t> sizes;
};

/// Decides how a device's arenas grow: within the setting, and within what the driver turns out to have.
class Budget {
public:
    Budget(std::uint64_t bytes, std::uint64_t max_arena) : bytes_(bytes), max_arena_(max_arena), ceiling_(bytes) {}

    /// The budget for a device with these fields of `DeviceInfo`, given `Config::device_memory`.
    static std::uint64_t bytes_for(std::uint64_t memory, std::uint64_t host_memory, std::uint64_t setting) {
        return setting != 0 ? std::min(setting, memory) : default_budget(memory, host_memory);
    }

    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
    /// The most that the arenas can come to, as far as is known.
    [[nodiscard]] std::uint64_t usable() const { return ceiling_; }
    [[nodiscard]] bool could_hold(std::uint64_t range) const { return range <= bytes_ && range <= max_arena_; }

    /// The size of a further arena with room for a range, or 0 if there can be none.
    [[nodiscard]] std::uint64_t next_arena(const Arenas& arenas, std::uint64_t range) const;
    /// Sizes of arenas, in place of all the present ones, in which `Arenas::allocate_lowest` places these ranges.
    [[nodiscard]] std::vector<std::uint64_t> arenas_for(std::span<const std::uint64_t> ranges,
                                                        std::uint64_t alignment) const;

    /// The driver had no room for `asked` bytes beside `held`, of which `needed` were wanted at once. Returns whether
    /// it is worth asking for less.
    bool note_refusal(std::uint64_t held, std::uint64_t asked, std::uint64_t needed);
    /// Another program may have freed some memory since a refusal.
    void hope_again() {
        ceiling_ = bytes_;
        step_ = largest_step;
    }

private:
    static constexpr std::uint64_t smallest_step = 32 * MiB;
    static constexpr std::uint64_t largest_step = 1024 * MiB;

    std::uint64_t bytes_;
    std::uint64_t max_arena_;
    std::uint64_t ceiling_;
    std::uint64_t step_ = largest_step; ///< The most by which an arena may exceed the need.
};

} // namespace ceria::detail
