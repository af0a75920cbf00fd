#include "PtxBuilder.h"

#include "cuda/CudaBackend.h"
#include "program/EmbeddedBuild.h"
#include "program/OwnSources.h"

#include <algorithm>
#include <utility>

namespace ceria::embed {

PtxBuilder::PtxBuilder(std::vector<int> architectures, std::vector<std::string> options)
    : architectures_(std::move(architectures)), options_(std::move(options)) {
    if (options_.empty()) options_.emplace_back();
}

void PtxBuilder::add_file(const std::shared_ptr<const detail::EmbeddedKernel>& kernel,
                          std::vector<detail::ElfNote>& notes) {
    // The options are for sources, and PTX would refuse their macros.
    const std::vector<std::string> all_options =
        detail::is_ptx_file(kernel->path) ? std::vector{std::string()} : options_;
    for (const int architecture : architectures_) {
        for (const std::string& options : all_options) {
            const detail::KernelSource source = detail::read_embedded_kernel(kernel, options);
            if (source.api == detail::Api::cuda) notes.push_back(build(source, architecture));
        }
    }
}

void PtxBuilder::add_own_kernels(std::vector<detail::ElfNote>& notes) {
    if (architectures_.empty()) return;
    // They use nothing of the later architectures.
    for (const detail::KernelSource& source : detail::own_sources(detail::Api::cuda))
        notes.push_back(build(source, std::ranges::min(architectures_)));
}

detail::ElfNote PtxBuilder::build(const detail::KernelSource& source, int architecture) {
    detail::StoredProgram program = detail::compile_cuda_ahead(source, architecture);
    // The program runs where these files need not be, so it is the build system that must watch them.
    for (const auto& [file, state] : std::exchange(program.inputs, {}).files) {
        if (std::filesystem::is_regular_file(file)) inputs_.insert(std::filesystem::canonical(file));
    }
    return detail::embedded_note(source, program);
}

} // namespace ceria::embed
