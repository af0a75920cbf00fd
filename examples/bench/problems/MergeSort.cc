#include "problems/MergeSort.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace bench {
namespace {

/// The same for any order of the same numbers.
std::uint64_t digest_of(MergeSort::Sorted numbers) {
    return std::accumulate(numbers.begin(), numbers.end(), std::uint64_t{0},
                           [](std::uint64_t sum, std::uint64_t number) { return sum + number * (number + 1); });
}

} // namespace

MergeSort::MergeSort(std::size_t size) : numbers_(size), spare_(size) {}

void MergeSort::reset() {
    std::ranges::generate(
        numbers_, [random = std::mt19937(numbers_.size())]() mutable { return static_cast<std::uint32_t>(random()); });
    digest_ = digest_of(numbers_);
}

bool MergeSort::solved() const {
    return std::ranges::is_sorted(numbers_) && digest_of(numbers_) == digest_;
}

void MergeSort::sort_leaf(Numbers numbers, Numbers spare, bool ends_in_spare) {
    std::ranges::sort(numbers);
    if (ends_in_spare) std::ranges::copy(numbers, spare.begin());
}

void MergeSort::merge_leaf(const Merge& merge) {
    std::ranges::merge(merge.a, merge.b, merge.into.begin());
}

MergeSort::Merge MergeSort::merge_of_halves(Sorted from, Numbers into) {
    return {from.first(from.size() / 2), from.subspan(from.size() / 2), into};
}

std::pair<MergeSort::Merge, MergeSort::Merge> MergeSort::split(Merge merge) {
    auto& [a, b, into] = merge;
    if (a.size() < b.size()) std::swap(a, b);
    const std::size_t of_a = a.size() / 2;
    const auto of_b = static_cast<std::size_t>(std::ranges::lower_bound(b, a[of_a]) - b.begin());
    return {{a.first(of_a), b.first(of_b), into.first(of_a + of_b)},
            {a.subspan(of_a), b.subspan(of_b), into.subspan(of_a + of_b)}};
}

} // namespace bench
