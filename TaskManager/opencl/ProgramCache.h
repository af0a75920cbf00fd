#pragma once

#include "opencl/ProgramBuilder.h"
#include "program/DiskCache.h"

#include <filesystem>
#include <optional>
#include <string>

namespace ceria::detail {

/// The place in the disk cache of one complete source's build for one device.
class ProgramCache {
public:
    ProgramCache(cl::Context context, cl::Device device, const KernelSource& source,
                 const std::filesystem::path& folder);

    /// Nothing if there is no whole entry, or the driver refuses its binaries.
    [[nodiscard]] std::optional<BuiltProgram> load() const;

    /// Does nothing if the driver gives no binaries.
    void store(const BuiltProgram& program) const;

private:
    cl::Context context_;
    cl::Device device_;
    std::string options_;
    std::string key_;
    DiskCache disk_;
};

} // namespace ceria::detail
