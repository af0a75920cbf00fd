#pragma once

// Turns a task of the program into the library's calls.

#include "Commands.h"
#include "Program.h"
#include "Storage.h"

#include <ceria/ceria.h>

#include <cstddef>
#include <functional>

namespace ceria::model {

/// How the spawner reaches each store.
using Routes = std::function<Route(std::size_t store)>;

/// `in` of one word. A lent one is passed as signed, so that the library meets negative numbers too.
detail::Argument integer_in(const Region& word, const Routes& routes);

/// The task with its arguments and its ND-range, in `group` unless that is null.
HTask create(TaskManager& manager, TaskGroup* group, const Task& task, Id id, const Routes& routes, Hooks hooks);

} // namespace ceria::model
