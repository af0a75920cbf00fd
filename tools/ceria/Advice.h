#pragma once

#include "Causes.h"
#include "Trace.h"

#include <string>
#include <vector>

namespace tool {

/// What the program could change to be faster: a paragraph for each thing, with its evidence and its place.
std::vector<std::string> advise(const Trace& trace, const Manager& manager, const Causes& causes);

} // namespace tool
