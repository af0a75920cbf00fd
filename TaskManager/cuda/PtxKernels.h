#pragma once

// What PTX alone says of its kernels. That is all there is for a `.ptx` file, and a probe adds to it for a source.

#include "program/Signature.h"
#include "ptx/Module.h"

#include <string>
#include <vector>

namespace ceria::detail {

/// The names and symbols of the kernels that a program can ask for. It leaves out overloads, which share a name, and
/// the instances that Thrust, CUB or a lambda brings.
std::vector<Signature> named_kernels(const PtxModule& module);

/// Sets a kernel's parameters from their declarations in PTX, from the types in its mangled symbol, and from the use
/// that it makes of them. Their row offsets and data alignments are not set.
void read_parameters(const PtxModule& module, Signature& kernel);

} // namespace ceria::detail
