#pragma once

#include <chrono>
#include <cstdint>

namespace ceria::detail {

/// A device begins no further round of a loop this long after the first of a batch. Only between batches can a cancel
/// or an urgent task get through, and each return to the host idles a card for some 40 µs.
inline constexpr std::chrono::nanoseconds batch_time = std::chrono::milliseconds(1);

/// Counts the rounds of a loop that a device runs in one **batch**, without the host. It is uploaded before them and
/// downloaded after.
struct RoundTally {
    std::uint64_t most = 1;
    std::uint64_t rounds = 0; ///< It stays 0 where the replay has simply run once.
    std::uint64_t began = 0;  ///< For the device, by its own clock.
};

} // namespace ceria::detail
