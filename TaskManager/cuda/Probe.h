#pragma once

// Asks the compiler for a kernel's parameters. Each is turned into a template's arguments, which then stand in the
// mangled name of a variable, so nothing has to run.

#include "program/Signature.h"
#include "ptx/Module.h"

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace ceria::detail {

/// Turns CUDA C++ into PTX. Throws `BuildError` with the log.
using PtxCompiler = std::function<std::string(const std::string& text)>;

/// Sets the parameters of kernels that `compile` has put in `module` from `text`, but not their row offsets and data
/// alignments. A kernel that cannot be probed, as when a host function has its name, gets what `read_parameters` finds.
void probe_parameters(const PtxCompiler& compile, const std::string& text, const PtxModule& module,
                      std::span<Signature> kernels);

/// A line that defines a `__device__` variable to point to a kernel or to a variable, which is thereby instantiated.
std::string pointer_line(std::string_view variable, std::string_view target);

/// The symbol that such a variable points to.
std::string target_symbol(const PtxModule& module, std::string_view variable);

} // namespace ceria::detail
