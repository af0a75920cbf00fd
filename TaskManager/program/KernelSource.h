#pragma once

#include "program/Api.h"
#include "program/EmbeddedKernel.h"

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Everything that a build reads, taken when the kernel is registered. Equal sources share one build.
struct KernelSource {
    std::string name;    ///< For messages: the file's name, or "<source>".
    std::string text;    ///< With its includes spliced in, and `#line` directives that keep the log true.
    std::string options; ///< The compiler options, without the include folders and the macros, which `text` defines.
    /// Where the driver looks for includes that `text` still holds, such as those named by a macro.
    std::vector<std::filesystem::path> include_folders;
    /// Whether `text` is all that the compiler will read. If not, the build is neither rewritten nor cached.
    bool is_complete = true;
    Api api = Api::opencl;
    std::string instance = {}; ///< The one instance of a CUDA kernel template that is to be built, such as `sum<int>`.
    bool is_ptx = false;       ///< Whether `text` is PTX, which CUDA runs, and not a back end's language.
    std::string definitions = {};                  ///< The directives for the options' macros, which `text` has too.
    std::vector<std::string> embedded_builds = {}; ///< What `ceria-embed` has built from this text and these options.

    friend bool operator==(const KernelSource&, const KernelSource&) = default;
};

/// The back end that a file's extension shows, in any letter case. `.ptx` is CUDA's.
std::optional<Api> api_of_file(const std::filesystem::path& file);
bool is_ptx_file(const std::filesystem::path& file);

/// Reads a kernel file. A relative one is looked for among the embedded files, then in `kernel_path`, the working
/// directory and the program's own directory. Throws `BuildError`, naming the
/// places tried or the cause.
KernelSource read_kernel_file(const std::filesystem::path& file, std::string_view options,
                              std::span<const std::filesystem::path> kernel_path);

/// What `read_kernel_file` gives in a program that has embedded this file.
KernelSource read_embedded_kernel(std::shared_ptr<const EmbeddedKernel> kernel, std::string_view options);

/// As `read_kernel_file` for text in memory, whose includes are looked for in those same places. It is CUDA C++
/// if it has `__global__` and no OpenCL kernel.
KernelSource read_kernel_text(std::string_view text, std::string_view options,
                              std::span<const std::filesystem::path> kernel_path);

} // namespace ceria::detail
