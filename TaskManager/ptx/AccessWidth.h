#pragma once

#include "ptx/Module.h"

#include <cstdint>
#include <vector>

namespace ceria::detail {

/// For each parameter of a kernel, the most bytes that it loads or stores at once through that pointer. It is
/// `otherwise` where the pointer goes anywhere but into an address.
std::vector<std::uint32_t> access_widths(const PtxModule::Function& kernel, std::uint32_t otherwise);

} // namespace ceria::detail
