#pragma once

// Follows addresses through a kernel's PTX and the functions that it calls, to learn which memory it may touch. The
// order of instructions is ignored, so each answer holds for whatever path the kernel takes.

#include "program/Signature.h"
#include "ptx/Module.h"

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string_view>

namespace ceria::detail {

struct MemoryUse {
    /// The module's variables that it may load from, by symbol.
    std::set<std::string_view> read;
    /// Those that it may store to, or whose address it leaves where other code could.
    std::set<std::string_view> written;
    /// The parameter in whose struct, or range of structs, it finds a pointer that it did not put there, and follows
    /// it. There are several if the code leaves open which of them it is.
    std::set<std::size_t> pointer_holders;
    /// Likewise the variables with no initialiser, by symbol.
    std::set<std::string_view> pointer_variables;
    /// The parameters from which it takes a texture or surface object, with the opcodes that use it.
    std::map<std::size_t, std::set<std::string_view>> handles;
    bool has_other_handles = false; ///< It may take one from elsewhere.
    /// The parameters of 8 bytes, passed by value, from each of which alone it makes an address in global memory.
    std::set<std::size_t> addresses;
};

/// With no `parameters`, it reports only the use of variables. The result points into the module.
MemoryUse memory_use_of(const PtxModule& module, std::string_view kernel, std::span<const KernelParameter> parameters);

} // namespace ceria::detail
