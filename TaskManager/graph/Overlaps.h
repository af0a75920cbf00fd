#pragma once

#include "graph/Task.h"

#include <cstddef>

namespace ceria::detail {

/// Settles how the ranges of a task that share bytes do so, and works out its `extent` again. Identical ones become
/// twins. Where one of a pair is written, the two alias unless either is a plain tile or box, and then the input is
/// copied. Throws `ArgumentError` for a pair that can do neither.
void settle_overlaps(Task& task);

/// The run from the first byte to the last of the ranges that alias the argument, directly or through others.
Region hull_of_aliases(const Task& task, std::size_t argument);

} // namespace ceria::detail
