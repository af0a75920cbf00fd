#pragma once

// The order in which the interpreter takes tasks that commute.

#include "Program.h"
#include "Trace.h"

#include <span>
#include <vector>

namespace ceria::model {

/// Whether two commuting tasks that stand in a row must keep their order, since they share words in another way too.
bool keep_order(const Task& a, const Task& b);

/// A permitted order for a row of commuting tasks. The order decides only what a failure skips, so those that succeeded
/// come as early as they may, and the others in the order that the library gave them.
std::vector<const Step*> order_of_row(std::span<const Step> row, const Trace& trace);

} // namespace ceria::model
