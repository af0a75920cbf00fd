#pragma once

#include "memory/Arenas.h"

#include <ceria/detail/DefaultBudget.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// A change to a device's arenas.
struct Growth {
    std::uint16_t device = 0;
    std::vector<std::uint32_t> dropped; ///< They are freed first.
    std::vector<Arenas::Arena> added;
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
    [[nodiscard]] std::uint64_t largest_range() const { return std::min(bytes_, max_arena_); }
    [[nodiscard]] bool could_hold(std::uint64_t range) const { return range <= largest_range(); }

    /// The bytes that new copies may take beyond what their tasks need: up to half the budget, or else a quarter of
    /// what is free, so that they seldom lead to evictions. There are none once the driver has been short.
    [[nodiscard]] std::uint64_t spare(const Arenas& arenas) const {
        const auto free_below = [&](std::uint64_t limit) { return limit - std::min(limit, arenas.in_use()); };
        return is_short_ ? 0 : std::max(free_below(ceiling_ / 2), free_below(ceiling_) / 4);
    }

    /// The size of a further arena with room for a range, or 0 if there can be none.
    [[nodiscard]] std::uint64_t next_arena(const Arenas& arenas, std::uint64_t range) const;
    /// Sizes of arenas, in place of all the present ones, in which `Arenas::allocate_lowest` places these ranges. They
    /// have some room over, so that a range that keeps growing does not get a new arena at each step.
    [[nodiscard]] std::vector<std::uint64_t> arenas_for(std::span<const std::uint64_t> ranges,
                                                        std::uint64_t alignment) const;

    /// The driver had no room for `asked` bytes beside `held`, of which `needed` were wanted at once. Returns whether
    /// it is worth asking for less.
    bool note_refusal(std::uint64_t held, std::uint64_t asked, std::uint64_t needed);
    /// The driver had no room for spare bytes.
    void note_shortness() { is_short_ = true; }
    /// Another program may have freed some memory since a refusal.
    void hope_again() {
        ceiling_ = bytes_;
        step_ = largest_step;
        is_short_ = false;
    }

private:
    static constexpr std::uint64_t smallest_step = 32 * MiB;
    static constexpr std::uint64_t largest_step = 1024 * MiB;

    std::uint64_t bytes_;
    std::uint64_t max_arena_;
    std::uint64_t ceiling_;
    std::uint64_t step_ = largest_step; ///< The most by which an arena may exceed the need.
    bool is_short_ = false;
};

} // namespace ceria::detail
