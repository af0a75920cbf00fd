#pragma once

// A flat launch is one row of work-groups, which belong to tasks of any ND-ranges. Its table has an entry for each
// group, and then each task's range, directly followed by its row. `program/Prelude.cc` has the code that reads it.

#include "gpu/Command.h"
#include "support/Bytes.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace ceria::detail {

struct FlatEntry {
    static constexpr unsigned bits_a_dimension = 10;

    std::uint32_t range_at; ///< In bytes from the first entry.
    std::uint32_t group;    ///< Its id in its task, with dimension 0 in the lowest bits.
};

struct FlatRange {
    std::array<std::uint32_t, 3> begin; ///< Of its global ids.
    std::array<std::uint32_t, 3> end;
    std::uint32_t dimensions;
    std::uint32_t unused = 0;
};

/// What a task would take of a flat launch. `may_regroup` is whether it has left its local size to Ceria.
FlatShare flat_share_of(const Signature& kernel, const LaunchShape& shape, bool may_regroup,
                        const DeviceLimits& limits);

/// The share of a task in work-groups of that size.
FlatShare share_in(const LaunchShape& shape, const std::array<std::uint32_t, 3>& local);

std::size_t flat_table_bytes(const command::Launch& launch);

/// `table` has that many bytes, and is aligned for the rows.
void write_flat_table(const command::Launch& launch, std::byte* table);

} // namespace ceria::detail
