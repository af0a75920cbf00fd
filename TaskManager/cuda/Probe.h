#pragma once

// Asks the compiler for a kernel's parameters. Each is turned into a template's arguments, which then stand in the
// mangled name of a variable, so nothing has to run.

#include "program/Signature.h"

#include <string>
#include <string_view>

namespace ceria::detail {

/// The templates, which go before the source.
std::string probe_prelude();

/// An expression for the variable that describes one parameter of a kernel.
std::string probe_of(std::string_view kernel, std::size_t parameter);

/// The parameter that such a variable's symbol describes. Its row offset and data alignment are not set.
KernelParameter read_probe(const std::string& symbol);

/// Whether the parameter that such a symbol describes is like `float**`.
bool probes_pointer_to_pointers(const std::string& symbol);

/// The name by which the source's global scope knows a kernel's symbol. Empty for an instance of a template.
std::string kernel_name_of(const std::string& symbol);

} // namespace ceria::detail
