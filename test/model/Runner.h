#pragma once

#include "Machine.h"
#include "Program.h"
#include "Trace.h"

namespace ceria::model {

/// Runs a completed program through the public interface, and leaves the machine ready for another. It judges nothing.
Trace run(Machine& machine, const Program& program);

} // namespace ceria::model
