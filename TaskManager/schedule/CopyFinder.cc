#include "schedule/CopyFinder.h"

#include "memory/Window.h"

#include <algorithm>

namespace ceria::detail {

std::uint64_t Shortage::total() const {
    std::uint64_t bytes = 0;
    for (const std::uint64_t range : ranges) bytes += round_up(range, alignment);
    return bytes;
}

std::optional<Allocation> CopyFinder::make_private(Use use, std::uint64_t bytes, std::uint64_t alignment) {
    const Demand demand{.region = {0, bytes}, .use = use};
    Copy* const copy = directory_.make_copy(demand, demand.region, device_, alignment, false);
    if (copy == nullptr) return std::nullopt;
    pin(*copy);
    private_[static_cast<std::size_t>(use)] = copy;
    return copy->allocation;
}

bool CopyFinder::make_lacking(std::uint64_t alignment, bool is_tight) {
    const Arenas& arenas = directory_.arenas(device_);
    const auto fits = [&] {
        return try_to_make(alignment, is_tight) || (arenas.is_unused() && try_to_make(alignment, true));
    };
    shortage_.has_spare = may_widen_ && widen(alignment);
    if (fits()) return true;
    // Spare room is worth another arena, but not an eviction.
    if (shortage_.has_spare && !arenas.is_unused() && budget_->next_arena(arenas, shortage_.failed) == 0) {
        shortage_.has_spare = false;
        for (Lack& lack : lacking_) lack = {lack.demand, lack.index};
        if (fits()) return true;
    }
    shortage_.alignment = alignment;
    shortage_.ranges.clear();
    for (const Lack& lack : lacking_) {
        if (lack.host == nullptr) shortage_.ranges.push_back(lack.window.bytes());
    }
    return false;
}

/// Chooses the windows. Returns whether any is not its demand's own region.
[[gnu::noinline]] bool CopyFinder::widen(std::uint64_t alignment) {
    std::uint64_t spare = budget_->spare(directory_.arenas(device_));
    for (const Lack& lack : lacking_) spare -= std::min(spare, lack.window.bytes() + alignment);
    bool has_widened = false;
    wide_.clear();
    for (Lack& lack : lacking_) {
        const Demand& demand = lack.demand;
        if (demand.first == nullptr || lack.window.has_gaps()) continue;
        lack.host = host_for(demand);
        if (lack.host != nullptr) continue;
        const std::uint64_t own = lack.window.width;
        lack.window = window_for(demand, device_, std::min(own + spare, budget_->largest_range()));
        spare -= lack.window.width - own;
        has_widened = has_widened || lack.window.width != own;
        if (lack.window.width != own || demand.space != nullptr) wide_.push_back(&lack);
    }
    return has_widened;
}

/// A replay has many demands, but those of one Buffer are side by side.
const CopyFinder::Lack* CopyFinder::host_for(const Demand& demand) const {
    constexpr std::size_t most_looks = 16;
    for (const Lack* earlier : std::span(wide_).last(std::min(wide_.size(), most_looks))) {
        if (earlier->demand.memory == demand.memory && earlier->window.contains(demand.least_window()) &&
            (demand.region.begin - earlier->window.begin) % demand.least_alignment == 0)
            return earlier;
    }
    return nullptr;
}

inline bool CopyFinder::try_to_make(std::uint64_t alignment, bool is_tight) {
    for (Lack& lack : lacking_) {
        Copy*& copy = found_[lack.index].copy;
        copy = lack.host != nullptr ? found_[lack.host->index].copy
                                    : directory_.make_copy(lack.demand, lack.window, device_, alignment, is_tight);
        if (copy != nullptr) continue;
        shortage_.failed = lack.window.bytes();
        for (const Lack* made = lacking_.data(); made != &lack; ++made) {
            if (made->host == nullptr) directory_.unmake(*found_[made->index].copy);
        }
        return false;
    }
    return true;
}

} // namespace ceria::detail
