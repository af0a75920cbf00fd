#pragma once

#include "memory/Copy.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

struct CommandGraph;

/// Aligned words that a round spoils, and the value that each must have again before the next.
struct Refill {
    static constexpr std::size_t word = sizeof(std::uint64_t);

    DeviceAddress to;
    std::uint64_t words = 0;
    std::uint64_t value = 0;
};

/// Adds those that give memory these contents, which are whole words.
void add_refills(std::span<const std::byte> contents, DeviceAddress to, std::vector<Refill>& refills);

/// What a device needs to run a replay as a loop.
///
/// It always runs one round, and then another for as long as the flag is not zero, the `RoundTally` allows it, and
/// `batch_time` has not passed. It counts them in the tally, and does the refills between them.
struct RoundBatch {
    DeviceAddress tally;
    DeviceAddress flag;
    std::uint32_t flag_bytes = 0;
    std::vector<Refill> refills;     ///< For the private copies of reductions, and the counters of merged launches.
    DeviceAddress merged_table = {}; ///< If it has such launches.

    /// Notes where this list has the table of the replay's merged launches.
    void take_merged(const CommandGraph& replay, DeviceAddress table);
};

} // namespace ceria::detail
