// From a source to what the driver loads, and its signatures.

#include "cuda/CudaBackend.h"
#include "cuda/FusedEntry.h"
#include "cuda/Libraries.h"
#include "cuda/Needs.h"
#include "cuda/Nvrtc.h"
#include "cuda/Translation.h"
#include "program/Rewriter.h"
#include "ptx/AccessWidth.h"
#include "ptx/Module.h"
#include "ptx/Part.h"
#include "support/Bytes.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace ceria::detail {

namespace {

void lay_out(const PtxModule& module, Signature& kernel) {
    kernel.required_local = module.required_block(kernel.symbol);
    const std::vector<std::uint32_t> widths =
        access_widths(module.find(kernel.symbol), module.widest_access(kernel.symbol));
    for (KernelParameter& parameter : kernel.parameters) {
        parameter.data_alignment = std::max(parameter.type.alignment, widths.at(&parameter - kernel.parameters.data()));
        if (parameter.space == AddressSpace::image) parameter.data_alignment = widest_pixel;
        if (parameter.type.alignment > widest_alignment) parameter.space = AddressSpace::unsupported;
    }
    lay_out_row(kernel);
    lay_out_symbols(kernel);
}

/// nvcc's assembler aligns shared arrays for vector loads by itself. That of nvJitLink keeps what the PTX states.
std::string with_wide_shared_arrays(std::string ptx) {
    for (const char* narrow : {"1", "2", "4", "8"})
        boost::replace_all(ptx, fmt::format(".shared .align {} .b8 ", narrow), ".shared .align 16 .b8 ");
    return ptx;
}

struct CudaBuild {
    StoredProgram program;
    std::string ptx; ///< What its binary was made from.
};

CudaBuild build_forms(const KernelSource& source, int architecture) {
    Translation translation = translate(source, architecture);
    const PtxModule module(translation.ptx);
    StoredProgram program{.kernels = std::move(translation.kernels), .inputs = std::move(translation.inputs)};
    find_needs(program.kernels, module, source.is_ptx ? "" : std::string_view(source.text));
    // All forms are in one module, so that they share its `__device__` variables.
    std::string ptx = translation.ptx;
    for (Signature& kernel : program.kernels) {
        lay_out(module, kernel);
        ptx += fused_entries(module, kernel);
        if (!kernel.has_attachments) add_merge_part(module, source.options, kernel);
        if (module.uses_dynamic_shared_memory(kernel.symbol)) kernel.parameters.push_back(dynamic_shared_memory());
    }
    try {
        ptx = with_wide_shared_arrays(std::move(ptx));
        program.original = assemble(source, ptx, architecture);
    } catch (const BuildError&) {
        ptx = translation.ptx;
        program.original = assemble(source, ptx, architecture);
        for (Signature& kernel : program.kernels) {
            if (std::exchange(kernel.is_rewritten, false)) kernel.why_not_fused = "its fused form does not assemble";
            kernel.max_flat_group_size = 0;
            kernel.may_start_early = false;
            kernel.part = {};
        }
    }
    return {std::move(program), std::move(ptx)};
}

/// Gives the instance the name that the program has for it, whatever its blanks. Returns false if it is not there.
bool name_instance(StoredProgram& program, const std::string& instance) {
    const auto kernel = std::ranges::find(program.kernels, boost::erase_all_copy(instance, " "),
                                          [](const Signature& one) { return boost::erase_all_copy(one.name, " "); });
    if (kernel != program.kernels.end()) kernel->name = instance;
    return instance.empty() || kernel != program.kernels.end();
}

/// The one for the highest architecture that the card can run.
std::optional<StoredProgram> embedded_build_for(const KernelSource& source, int architecture) {
    std::optional<StoredProgram> best;
    int highest = 0;
    for (const std::string& bytes : source.embedded_builds) {
        std::optional<StoredProgram> build = decode_program(bytes);
        if (!build || !name_instance(*build, source.instance)) continue;
        const std::string target = target_of(reinterpret_cast<const char*>(build->original.data()));
        if (!runs_on(target, architecture) || architecture_of(target) <= highest) continue;
        highest = architecture_of(target);
        best = std::move(build);
    }
    return best;
}

/// nvJitLink assembles a merged entry for its parts' target, and a card loads only binaries for its own. So parts that
/// were compiled for an older card are given this one's target, with a version of PTX that knows it.
void aim_parts_at(int architecture, StoredProgram& program) {
    if (std::ranges::count(toolkit().architectures, architecture) == 0) return;
    std::string version;
    for (Signature& kernel : program.kernels) {
        MergePart& part = kernel.part;
        if (!part.exists() || binary_target(part.target, architecture) == part.target) continue;
        if (version.empty()) version = PtxModule(nvrtc_ptx({}, architecture, "")).setting(".version");
        part.target = binary_target(part.target, architecture);
        part.version = std::max(part.version, version);
    }
}

} // namespace

StoredProgram compile_cuda(const KernelSource& source, int architecture) {
    std::optional<StoredProgram> program = embedded_build_for(source, architecture);
    if (!program) {
        program = build_forms(source, architecture).program;
        name_instance(*program, source.instance);
    }
    aim_parts_at(architecture, *program);
    return std::move(*program);
}

StoredProgram compile_cuda_ahead(const KernelSource& source, int architecture) {
    // The binary is not kept, but making it shows now what the driver would refuse later.
    if (!toolkit().problem.empty()) throw BuildError(source.name + " does not build: " + toolkit().problem);
    CudaBuild build = build_forms(source, architecture);
    build.program.original = for_the_driver(build.ptx);
    return std::move(build.program);
}

} // namespace ceria::detail
