#pragma once

#include "opencl/OpenCl.h"
#include "program/KernelSource.h"

#include <dirent.h>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ceria::detail {

/// Builds one source, and texts made from it, for one device. The programs have argument info.
class Compiler {
public:
    /// `source` outlives the compiler.
    Compiler(cl::Context context, cl::Device device, const KernelSource& source);

    /// Throws `BuildError` with the log, whose places are those in the source's files.
    [[nodiscard]] cl::Program build_source() const;

    /// Builds generated text with the source's options. Nothing if it does not build.
    [[nodiscard]] std::optional<cl::Program> try_build(const std::string& text) const;

private:
    struct CloseFolder {
        void operator()(DIR* folder) const { closedir(folder); }
    };

    /// A second name for a folder, to give to the driver. The name is valid only while `handle` is open.
    struct Alias {
        std::unique_ptr<DIR, CloseFolder> handle;
        std::string name;
        std::string folder;
    };

    [[nodiscard]] cl::Program create(const std::string& text) const;
    [[nodiscard]] std::string log_of(const cl::Program& program, const std::string& text) const;

    cl::Context context_;
    cl::Device device_;
    const KernelSource& source_;
    std::string options_;
    std::string salt_; ///< Ends each text of an incomplete source, so that no cache of the driver has seen it.
    std::vector<Alias> aliases_;
};

} // namespace ceria::detail
