#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ceria::detail {

/// The blocks of `pinned_memory()`: host ranges that the device copies with no staging.
class PinnedRanges {
public:
    void add(std::uintptr_t begin, std::size_t bytes) {
        const Range range{begin, begin + bytes};
        ranges_.insert(std::upper_bound(ranges_.begin(), ranges_.end(), range), range);
    }

    void remove(std::uintptr_t begin) {
        std::erase_if(ranges_, [&](const Range& range) { return range.first == begin; });
    }

    /// Whether one block holds all those bytes.
    [[nodiscard]] bool holds(std::uintptr_t begin, std::size_t bytes) const {
        const auto after = std::upper_bound(ranges_.begin(), ranges_.end(), Range{begin, UINTPTR_MAX});
        return after != ranges_.begin() && begin + bytes <= (after - 1)->second;
    }

private:
    using Range = std::pair<std::uintptr_t, std::uintptr_t>;

    std::vector<Range> ranges_;
};

} // namespace ceria::detail
