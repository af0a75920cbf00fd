#include "check/Poison.h"

#include <cmath>

namespace ceria::detail {

std::byte Poison::at(std::size_t offset) const {
    constexpr std::uint64_t odd = 0x9E3779B97F4A7C15U;
    std::uint64_t bits = (seed_ * odd + offset) * odd;
    bits = (bits ^ bits >> 29U) * odd;
    // Never 0 or 255, of which most real data is full.
    return static_cast<std::byte>(1 + (bits >> 32U) % 254);
}

void Poison::spread(std::span<std::byte> bytes, std::size_t offset) const {
    for (std::byte& byte : bytes) byte = at(offset++);
}

std::optional<std::size_t> Poison::first_written(std::span<const std::byte> bytes) const {
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (bytes[i] != at(i)) return i;
    }
    return std::nullopt;
}

void Poison::Census::add(std::span<const std::byte> row) {
    for (; !row.empty(); row = row.subspan(element_size_), ++elements_) {
        std::size_t same = 0;
        while (same < element_size_ && row[same] == poison_.at(elements_ * element_size_ + same)) ++same;
        run_ = same == element_size_ ? run_ + 1 : 0;
        if (run_ == 0) continue;
        if (matches_++ == 0) first_match_ = elements_;
        if (run_ <= longest_run_) continue;
        longest_run_ = run_;
        longest_run_at_ = elements_ + 1 - run_;
    }
}

std::optional<std::size_t> Poison::Census::first_unwritten() const {
    if (matches_ == 0) return std::nullopt;
    // Logarithms of probabilities.
    const double unlikely = std::log(1e-6);
    const double one = -static_cast<double>(element_size_) * std::log(254.0);
    const double anywhere = std::log(static_cast<double>(elements_));
    const auto times = [](std::size_t count, double each) { return static_cast<double>(count) * each; };
    if (anywhere + times(longest_run_, one) < unlikely) return longest_run_at_;
    if (times(run_, one) < unlikely) return elements_ - run_;
    if (first_match_ == 0 && one < unlikely) return 0;
    const double so_many = times(matches_, 1 + anywhere + one - std::log(static_cast<double>(matches_)));
    return so_many < unlikely ? std::optional(first_match_) : std::nullopt;
}

} // namespace ceria::detail
