#pragma once

// The forms of a CUDA kernel that run many tasks. Each is a further entry, to be appended to the kernel's module. It
// takes the kernel's parameters, where each pointer is the base that its offset counts from, and then the address of
// the table.

#include "program/Signature.h"
#include "ptx/Module.h"

#include <string>
#include <string_view>

namespace ceria::detail {

std::string layered_symbol(std::string_view symbol);
std::string flat_symbol(std::string_view symbol);
/// The **early** form runs one task from the kernel's own parameters. In a graph it may be started while the launch
/// before it still runs, and it waits for that on the card.
std::string early_symbol(std::string_view symbol);

/// Gives the forms that are sure to be right, and notes in the signature which those are.
std::string fused_entries(const PtxModule& module, Signature& kernel);

} // namespace ceria::detail
