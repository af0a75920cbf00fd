#pragma once

#include "program/Api.h"
#include "program/MergePart.h"

#include <span>
#include <string>

namespace ceria::detail {

/// The PTX of a module whose one entry runs the table of `program/MergedLayout.h`. A record's `kernel` is an index into
/// `parts`, which have one target and are all light or all heavy.
///
/// The entry takes the table's buffer, `merged::most_bases` buffers, and the `merged::Options`. Under OpenCL a `local`
/// pointer follows, which only gives the launch its shared memory.
std::string merged_ptx(std::span<const MergePart* const> parts, Api api);

} // namespace ceria::detail
