#pragma once

#include "Program.h"
#include "Trace.h"

#include <optional>
#include <string>

namespace ceria::model {

/// Runs a completed program one task at a time, as the promises describe, and returns the first way in which the trace
/// differs. Where they allow several outcomes, it checks that the trace has one of them and goes on from that.
std::optional<std::string> first_difference(const Program& program, const Trace& trace);

} // namespace ceria::model
