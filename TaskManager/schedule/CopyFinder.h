#pragma once

#include "memory/Budget.h"
#include "memory/Directory.h"
#include "schedule/CommandWriter.h"

#include <cstdint>
#include <span>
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
/// Call `begin`, then `want` for each demand, and then `commit`.
class CopyFinder {
public:
    CopyFinder(Directory& directory, const CommandWriter& commands, std::uint16_t device)
        : directory_(directory), commands_(commands), device_(device) {}

    /// Call it once the device is open.
    void fit_to(const Budget& budget) { budget_ = &budget; }

    void begin() {
        found_.clear();
        lacking_.clear();
    }
    /// Returns the index that its copy will have.
    std::size_t want(const Demand& demand) {
        Copy* const copy = directory_.find_copy(demand, device_);
        if (copy == nullptr) lacking_.push_back({demand, found_.size(), demand.region, nullptr});
        found_.push_back(copy);
        return found_.size() - 1;
    }
    /// Returns false, having changed nothing, if there is no room. With `is_tight` new copies take the lowest places,
    /// so that the same demands tend to get the same ones.
    bool commit(std::uint64_t alignment, bool is_tight = false) {
        if (!lacking_.empty() && !make_lacking(alignment, is_tight)) return false;
        for (Copy* copy : found_) pin(*copy);
        return true;
    }
    [[nodiscard]] Copy& operator[](std::size_t index) const { return *found_[index]; }
    /// Why the last `commit` returned false.
    [[nodiscard]] const Shortage& shortage() const { return shortage_; }

    /// Keeps a copy, on any device, until the open list has completed.
    void pin(Copy& copy) {
        TaskList& list = commands_.list();
        if (copy.device == device_ && std::exchange(copy.used_at, list.number) == list.number && copy.pins != 0) return;
        ++copy.pins;
        list.pins.push_back(&copy);
    }

private:
    struct Lack {
        Demand demand;
        std::size_t index; ///< In `found_`.
        Region window;     ///< Of the copy to be made.
        const Lack* host;  ///< An earlier one whose window will do for it too, or null.
    };

    bool make_lacking(std::uint64_t alignment, bool is_tight);
    bool widen(std::uint64_t alignment);
    [[nodiscard]] const Lack* host_for(const Demand& demand) const;
    bool try_to_make(std::uint64_t alignment, bool is_tight);

    Directory& directory_;
    const CommandWriter& commands_;
    std::uint16_t device_;
    const Budget* budget_ = nullptr;
    std::vector<Copy*> found_;
    std::vector<Lack> lacking_;
    std::vector<const Lack*> wide_; ///< Those whose window may serve others.
    Shortage shortage_;
};

} // namespace ceria::detail
