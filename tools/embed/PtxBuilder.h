#pragma once

#include "program/KernelSource.h"

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace ceria::embed {

/// Builds CUDA sources ahead of time, for each architecture that it is given. With none it builds nothing.
class PtxBuilder {
public:
    /// A file is built with each text of options, or with no options if there is none.
    PtxBuilder(std::vector<int> architectures, std::vector<std::string> options);

    // Both append a note for each build, and throw `BuildError`.

    /// Passes over a file that is not CUDA's.
    void add_file(const std::shared_ptr<const detail::EmbeddedKernel>& kernel, std::vector<detail::ElfNote>& notes);
    /// Those with which Ceria itself folds, copies and packs.
    void add_own_kernels(std::vector<detail::ElfNote>& notes);

    /// The files that nvcc read besides the embedded ones.
    [[nodiscard]] const std::set<std::filesystem::path>& inputs() const { return inputs_; }

private:
    detail::ElfNote build(const detail::KernelSource& source, int architecture);

    std::vector<int> architectures_;
    std::vector<std::string> options_;
    std::set<std::filesystem::path> inputs_;
};

} // namespace ceria::embed
