#pragma once

#include <algorithm>
#include <cstdint>

namespace ceria::detail {

/// The default of `Config::device_memory` for a device with these fields of `DeviceInfo`. An eighth is left to the
/// driver. Where the device's memory is the host's, half of that is left for the arrays that the device holds copies
/// of.
constexpr std::uint64_t default_budget(std::uint64_t memory, std::uint64_t host_memory) {
    return std::min(memory - memory / 8, host_memory != 0 ? host_memory / 2 : memory);
}

} // namespace ceria::detail
