#pragma once

// What the host and a merged entry agree on. `gpu/MergedTable.cc` writes the table, and `ptx/MergedEntry.cc` reads it.
//
// The table starts with the count of tickets taken. From `first_ticket_at` it has a `TicketEntry` for each work-group,
// in an order in which predecessors come first. Counters, waits and records follow. All places count from its start.

#include <array>
#include <cstddef>
#include <cstdint>

namespace ceria::detail::merged {

inline constexpr const char* entry_name = "ceria__merged";
inline constexpr std::uint32_t first_ticket_at = 128;
inline constexpr std::uint32_t warp_size = 32;

/// The entry takes so many arenas. A pointer in a row has the number of its arena, from 1, above its offset.
inline constexpr std::size_t most_bases = 7;
inline constexpr unsigned base_shift = 56;

inline constexpr std::uint32_t most_threads = 1024;
inline constexpr std::uint32_t most_heavy_threads = 256;
/// What every card gives a work-group, less what the entry uses.
inline constexpr std::uint32_t most_shared_bytes = 47 * 1024;

struct TicketEntry {
    static constexpr unsigned bits_a_dimension = 10;

    std::uint32_t record_at;
    std::uint32_t group; ///< Its id in its task, with dimension 0 in the lowest bits.
};

/// Of one command. It fills a sector of the card's cache, so that work-groups which poll disturb no others.
struct alignas(32) Counter {
    std::uint32_t ended_groups = 0;
    // Only in a timed launch, in nanoseconds of the card's clock.
    std::uint64_t inverted_start = 0; ///< With its bits flipped, so that the earliest is the largest.
    std::uint64_t end = 0;
};

struct Wait {
    std::uint32_t counter_at;
    std::uint32_t ended_groups;
};

/// One task. Its row follows it, and then the place in local memory of each `local` argument, in 32 bits.
struct alignas(16) Record {
    static constexpr std::uint32_t chunk = 16; ///< Each thread of the first warp fetches so many bytes of it.
    static constexpr std::uint32_t most_bytes = chunk * warp_size;

    std::uint16_t kernel;
    std::uint16_t threads; ///< Of one of its work-groups.
    std::uint16_t kept;    ///< The launch's threads from here on leave at once.
    std::uint16_t dimensions;
    std::array<std::uint16_t, 4> local;
    std::array<std::uint16_t, 4> groups;
    std::uint32_t counter_at; ///< 0 if nothing needs to hear of its end.
    std::uint32_t next_at;    ///< Of the record that its one work-group goes on to, or 0.
    std::uint32_t waits_at;
    std::uint32_t waits;
    std::array<std::uint32_t, 3> global; ///< Work items past it do nothing.
    std::array<std::uint32_t, 3> offset;
};

/// The entry's parameter after the table and the bases.
struct Options {
    std::uint64_t table_offset = 0; ///< In the table's buffer.
    std::uint16_t chunks = 0;       ///< Of the longest record.
    std::uint8_t has_waits = 0;     ///< If not, a work-group's own number serves as its ticket.
    std::uint8_t is_timed = 0;
    std::uint32_t unused = 0;
};

} // namespace ceria::detail::merged
