#pragma once

#include "memory/Demand.h"

#include <cstdint>

namespace ceria::detail {

/// The bytes that a new copy on a device should have room for, so that the ranges to come find theirs in it.
///
/// That is a whole Buffer, its home, unless the demand is a small part of a large one. Else, if the demand overlaps a
/// copy that is there, it is a window that reaches on in the same direction. Else it is the demand's own region.
///
/// A home or a window has at most `most` bytes, and the demand starts at a multiple of its `least_alignment` in it.
Region window_for(const Demand& demand, std::uint16_t device, std::uint64_t most);

} // namespace ceria::detail
