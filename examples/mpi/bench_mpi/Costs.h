#pragma once

// What a task and a transfer cost. Each of these prints one line, with the median of so many rounds.

#include "Team.h"

#include <cstddef>
#include <cstdint>

namespace bench {

/// Each task reads two of 16,384 slices and writes a third. Rank 0 owns them all.
void measure_tasks(Team& team, std::uint64_t rounds, std::size_t tasks);
/// Two ranks take turns to read what the other has just written.
void measure_transfers(Team& team, std::uint64_t rounds, std::size_t bytes, std::size_t round_trips);
/// Rank 0 gathers blocks of 64 bytes, which are dealt to the ranks in turn.
void measure_small_blocks(Team& team, std::uint64_t rounds, std::size_t blocks);
/// Rank 1 reads 100 numbers of rank 0's, each in a task of its own. They are spawned after one that comes 20 ms late.
void measure_late_message(Team& team, std::uint64_t rounds);
/// Every rank reads 4 MiB that rank 0 has just written.
void measure_many_readers(Team& team, std::uint64_t rounds);

} // namespace bench
