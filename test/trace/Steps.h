#pragma once

#include <map>
#include <string>

/// Small solvers, stencils and particle codes, each in a slow way and in the way that the report advises.
namespace steps {

/// By name. Each takes its variant.
std::map<std::string, void (*)(const std::string&)> scenarios();

} // namespace steps
