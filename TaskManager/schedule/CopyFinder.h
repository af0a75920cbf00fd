#pragma once

#include "memory/Budget.h"
#include "memory/Directory.h"
#include "schedule/CommandWriter.h"

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

/// What found no room on a device.
struct Shortage {
    std::vector<std::uint64_t> ranges; ///< The sizes of all the copies that must be made at once.
    std::uint64_t alignment = 1;
    std::uint64_t failed = 0; ///< The size of the first that did not fit.
    bool has_spare = false;   ///< Some are larger than the task needs.

    [[nodiscard]] std::uint64_t total() const;
};

/// Finds or makes the device copies that a task needs, all or none, and pins them for the open list.
///
/// Call `begin`, then `want` for each index below that count, and then `commit`.
class CopyFinder {
public:
    CopyFinder(Directory& directory, const CommandWriter& commands, std::uint16_t device)
        : directory_(directory), commands_(commands), device_(device) {}

    /// Call it once the device is open.
    void fit_to(const Budget& budget) { budget_ = &budget; }

    void begin(std::size_t copies) {
        found_.resize(copies);
        lacking_.clear();
        shared_.clear();
        may_widen_ = false;
    }
    [[gnu::always_inline]] void want(std::size_t index, const Demand& demand) {
        const bool stands_alone = demand.stands_alone();
        Lack& lack = lacking_.emplace_back(demand, index);
        found_[index] = {stands_alone ? nullptr : directory_.find_copy(lack.demand, device_), false};
        may_widen_ = may_widen_ || !stands_alone;
        if (found_[index].copy != nullptr) lacking_.pop_back();
    }
    /// For a copy that holds all of the range already.
    void want(std::size_t index, Copy& holder) { found_[index] = {&holder, true}; }
    /// For a range that the demand of another index has room for.
    void want_same(std::size_t index, std::size_t other) { shared_.emplace_back(index, other); }
    /// Returns false, having changed nothing, if there is no room. With `is_tight` new copies take the lowest places,
    /// so that the same demands tend to get the same ones.
    bool commit(std::uint64_t alignment, bool is_tight = false) {
        if (!lacking_.empty() && !make_lacking(alignment, is_tight)) return false;
        for (const auto& [index, other] : shared_) found_[index] = {found_[other].copy, false};
        const std::uint64_t number = commands_.list().number;
        for (const Found& found : found_) {
            if (found.copy->used_at != number) pin(*found.copy);
        }
        return true;
    }
    [[nodiscard]] Copy& operator[](std::size_t index) const { return *found_[index].copy; }
    /// Whether that copy is known to hold all of its range already.
    [[nodiscard]] bool is_full(std::size_t index) const { return found_[index].is_full; }
    /// Why the last `commit` returned false.
    [[nodiscard]] const Shortage& shortage() const { return shortage_; }

    /// Memory that is one task's own until the open list has completed. Nothing if there is no room. That of one use is
    /// mostly a single copy, so it costs no more than its address.
    std::optional<Allocation> take_private(Use use, std::uint64_t bytes, std::uint64_t alignment) {
        Copy* const latest = private_[static_cast<std::size_t>(use)];
        if (latest != nullptr) {
            if (const auto room = directory_.arenas(device_).extend(latest->allocation, bytes, alignment)) return room;
        }
        return make_private(use, bytes, alignment);
    }
    void start_list() { private_ = {}; }

    /// Keeps a copy, on any device, until the open list has completed.
    void pin(Copy& copy) {
        TaskList& list = commands_.list();
        if (copy.device == device_) {
            if (copy.used_at == list.number) return;
            copy.used_at = list.number;
        }
        ++copy.pins;
        list.pins.push_back(&copy);
    }

private:
    struct Found {
        Copy* copy;
        bool is_full;
    };
    struct Lack {
        Lack(const Demand& demand, std::size_t index) : demand(demand), index(index), window(demand.least_window()) {}

        Demand demand;
        std::size_t index;          ///< In `found_`.
        Region window;              ///< Of the copy to be made.
        const Lack* host = nullptr; ///< An earlier one whose window will do for it too, or null.
    };

    std::optional<Allocation> make_private(Use use, std::uint64_t bytes, std::uint64_t alignment);
    bool make_lacking(std::uint64_t alignment, bool is_tight);
    bool widen(std::uint64_t alignment);
    [[nodiscard]] const Lack* host_for(const Demand& demand) const;
    bool try_to_make(std::uint64_t alignment, bool is_tight);

    Directory& directory_;
    const CommandWriter& commands_;
    std::uint16_t device_;
    const Budget* budget_ = nullptr;
    std::vector<Found> found_;
    std::vector<Lack> lacking_;
    std::vector<std::pair<std::size_t, std::size_t>> shared_;
    std::vector<const Lack*> wide_; ///< Those whose window may serve others.
    bool may_widen_ = false;
    std::array<Copy*, use_count> private_{}; ///< The open list's latest of each use.
    Shortage shortage_;
};

} // namespace ceria::detail
