#pragma once

#include "Harness.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace bench {

/// Random integers, and the steps of a merge sort that every runtime shares. Each level merges into the other array.
class MergeSort : public Problem {
public:
    using Numbers = std::span<std::uint32_t>;
    using Sorted = std::span<const std::uint32_t>;

    struct Merge {
        Sorted a;
        Sorted b;
        Numbers into;
    };

    /// Ranges up to this size are sorted or merged by one task.
    static constexpr std::size_t leaf = 8192;

    explicit MergeSort(std::size_t size);

    void reset() override;
    [[nodiscard]] bool solved() const override;

    [[nodiscard]] Numbers numbers() { return numbers_; }
    [[nodiscard]] Numbers spare() { return spare_; }

    static void sort_leaf(Numbers numbers, Numbers spare, bool ends_in_spare);
    static void merge_leaf(const Merge& merge);
    /// The merge of the two halves of `from`, which have been sorted.
    static Merge merge_of_halves(Sorted from, Numbers into);
    /// Two merges that can run side by side.
    static std::pair<Merge, Merge> split(Merge merge);

private:
    std::vector<std::uint32_t> numbers_;
    std::vector<std::uint32_t> spare_;
    std::uint64_t digest_ = 0;
};

} // namespace bench
