#pragma once

#include <cstdint>

namespace ceria::detail {

/// Maps distinct numbers to distinct numbers whose order looks random, and is the same in every run.
constexpr std::uint64_t scramble(std::uint64_t number) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    for (int round = 0; round < 3; ++round) number = (number ^ (number >> 32U)) * golden_ratio;
    return number;
}

} // namespace ceria::detail
