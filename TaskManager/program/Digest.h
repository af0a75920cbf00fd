#pragma once

#include <boost/crc.hpp>
#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ceria::detail {

inline constexpr std::size_t digest_length = 16;

/// The CRC-64 of ECMA-182, in hexadecimal.
inline std::string digest(std::string_view bytes) {
    constexpr std::uint64_t ones = ~std::uint64_t{0};
    return fmt::format("{:016x}",
                       boost::crc<64, 0x42F0E1EBA9EA3693, ones, ones, true, true>(bytes.data(), bytes.size()));
}

} // namespace ceria::detail
