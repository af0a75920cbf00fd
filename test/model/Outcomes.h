#pragma once

// Completes a trace once the program's tasks have ended.

#include "Machine.h"
#include "Program.h"
#include "Trace.h"

#include <ceria/HTask.h>

#include <vector>

namespace ceria::model {

/// Notes the error of each task that has a handle, and of each member of a replay. `handles` has an entry for each id.
void note_outcomes(Machine& machine, const Program& program, const std::vector<HTask>& handles, Trace& trace);

} // namespace ceria::model
