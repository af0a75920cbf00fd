#pragma once

#include "gpu/CommandGraph.h"
#include "gpu/PinnedRanges.h"
#include "support/Bytes.h"

#include <cstddef>

namespace ceria::detail {

/// The most that one staged piece carries. Bigger ranges are cut, so that packing overlaps the bus.
inline constexpr std::size_t piece_bytes = 4 * MiB;
/// Below this, packing pinned bytes with their neighbours is cheaper than a copy command of their own.
inline constexpr std::size_t smallest_direct_copy = 64 * KiB;

/// Turns the transfers of each upload and download into the driver's copies. Small ranges that lie side by side on the
/// device share a piece, big ones are cut, and those in `pinned` memory need no staging.
void pack_copies(CommandGraph& graph, const PinnedRanges& pinned);

} // namespace ceria::detail
