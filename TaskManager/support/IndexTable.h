#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Finds the indices of things that its user keeps in an array, by their hashes. It takes one probe of one flat array,
/// where the standard's and Boost 1.74's tables follow two pointers.
class IndexTable {
public:
    static constexpr std::uint32_t none = UINT32_MAX;

    /// The index under that hash for which `is_wanted` holds, or `none`.
    template <class IsWanted>
    [[nodiscard]] std::uint32_t find(std::uint64_t hash, IsWanted is_wanted) const {
        return slots_.empty() ? none : slots_[slot_of(tag_of(hash), is_wanted)].index;
    }

    /// Starts to pull in what `find` would read first, and returns what `end_guess` needs.
    [[nodiscard]] std::uint32_t begin_guess(std::uint64_t hash) const {
        __builtin_prefetch(slots_.data() + (std::uint64_t{tag_of(hash)} >> shift_));
        return tag_of(hash);
    }
    /// The first index that `find` would look at, or `none`. It is safe for any number.
    [[nodiscard]] std::uint32_t end_guess(std::uint32_t tag) const {
        return slots_.empty() ? none : slots_[tag >> shift_].index;
    }

    /// Puts an index in the place of the one that `find` would give, and returns that one.
    template <class IsWanted>
    std::uint32_t put(std::uint64_t hash, IsWanted is_wanted, std::uint32_t index) {
        if (2 * taken_ >= slots_.size()) grow();
        const std::uint32_t tag = tag_of(hash);
        const std::uint32_t old = std::exchange(slots_[slot_of(tag, is_wanted)], {tag, index}).index;
        taken_ += old == none ? 1 : 0;
        return old;
    }

private:
    struct Slot {
        std::uint32_t tag = 0;
        std::uint32_t index = none;
    };

    static std::uint32_t tag_of(std::uint64_t hash) {
        return static_cast<std::uint32_t>(hash * 0x9E3779B97F4A7C15 >> 32U);
    }

    template <class IsWanted>
    [[nodiscard]] std::size_t slot_of(std::uint32_t tag, IsWanted is_wanted) const {
        std::size_t at = tag >> shift_;
        while (slots_[at].index != none && (slots_[at].tag != tag || !is_wanted(slots_[at].index)))
            at = (at + 1) & (slots_.size() - 1);
        return at;
    }

    void grow() {
        const std::vector<Slot> old =
            std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(4 * slots_.size(), 8)));
        shift_ = static_cast<unsigned>(32 - std::countr_zero(slots_.size()));
        for (const Slot& slot : old) {
            if (slot.index != none) slots_[slot_of(slot.tag, [](std::uint32_t) { return false; })] = slot;
        }
    }

    std::vector<Slot> slots_;
    std::uint32_t taken_ = 0;
    unsigned shift_ = 32;
};

} // namespace ceria::detail
