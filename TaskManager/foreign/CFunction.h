#pragma once

#include <ceria/ceria_c.h>
#include <ceria/detail/Function.h>

#include <span>

namespace ceria::c {

/// A C program's function, whose tasks are checked against `parameters` as those of a C++ function are against its own.
detail::Function wrap_function(ceria_function function, void* context, std::span<const ceria_parameter> parameters);

} // namespace ceria::c
