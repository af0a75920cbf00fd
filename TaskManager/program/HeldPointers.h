#pragma once

#include "program/Signature.h"
#include "program/Tokens.h"

#include <cstddef>
#include <set>
#include <span>
#include <string>

namespace ceria::detail {

/// For a message: "parameter 1, `Row`, or parameter 3, `Table*`,".
std::string name_parameters(const Signature& kernel, const std::set<std::size_t>& indices);

/// The `why_not_run` of a kernel that would take addresses from the bytes given for one of these parameters.
std::string holds_pointers(const Signature& kernel, const std::set<std::size_t>& indices);

/// Sets the `why_not_run` of each OpenCL kernel that would take a pointer from an argument's bytes: it has a pointer to
/// pointers, or it reads a pointer member of a parameter's struct and never assigns that member.
void refuse_held_pointers(std::span<Signature> kernels, const Tokens& source);

} // namespace ceria::detail
