#include "gpu/Device.h"

#include <ceria/Error.h>

#include <fmt/format.h>

namespace ceria::detail {

Kernel& Program::kernel(std::string_view name, const KernelSource& source) const {
    std::vector<std::string_view> names;
    for (const std::unique_ptr<Kernel>& kernel : kernels) {
        if (kernel->signature.name == name) return *kernel;
        names.push_back(kernel->signature.name);
    }
    if (names.empty()) names.emplace_back("none");
    throw BuildError(fmt::format("{} has no kernel \"{}\"; it has {}", source.name, name, fmt::join(names, ", ")));
}

} // namespace ceria::detail
