#pragma once

#include "graph/Task.h"

#include <cstddef>

namespace ceria::detail {

/// Settles how the ranges of a task that share bytes do so, and works out its `extent` again. Identical ones become
/// twins. Where one of a pair is written, the two alias unless either is a plain tile or box, or the input is taken as
/// a value. Then the input is copied. Throws `ArgumentError` for a pair that can do neither.
///
/// `function` is the command's, if it has one, wherever the task is set to run. So every worker sees the same.
void settle_overlaps(Task& task, const Function* function);

/// The run from the first byte to the last of the ranges that alias the argument, directly or through others.
Region hull_of_aliases(const Task& task, std::size_t argument);

} // namespace ceria::detail
