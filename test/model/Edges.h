#pragma once

// Which of the tasks that the interpreter has taken are ordered after which.

#include "Program.h"
#include "World.h"

#include <set>
#include <vector>

namespace ceria::model {

/// Whether there is an edge between two tasks. One to a reduction holds up only the end of its task.
bool follows(const World& world, Id later, Id earlier, bool counts_reductions);

/// What the end of a use of the region shows, after the tasks that are `spawned`. `user` is null for the host.
std::set<Id> trail_before(const World& world, const std::vector<Id>& spawned, const Region& region, bool writes,
                          const Ending* user = nullptr);

} // namespace ceria::model
