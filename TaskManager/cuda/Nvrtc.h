#pragma once

#include "program/KernelSource.h"

#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Compiles a text with the source's options. The toolkit must be there. Throws `BuildError` with the log.
std::string nvrtc_ptx(const KernelSource& source, int architecture, const std::string& text);

/// Text that gives NVRTC the names which nvcc has with no include, such as `uint`, `M_PI` and `std::sqrt`.
std::string_view names_of_nvcc();

/// Makes what the driver loads from PTX that came from this source: a binary for cards of that architecture, or of the
/// PTX's own if that is higher. With no toolkit it is `for_the_driver`. Throws `BuildError` with the log.
std::vector<unsigned char> assemble(const KernelSource& source, const std::string& ptx, int architecture = 0);

/// The PTX itself, which the driver assembles as it loads it.
std::vector<unsigned char> for_the_driver(const std::string& ptx);

} // namespace ceria::detail
