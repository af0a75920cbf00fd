// From a source to a binary and its signatures.

#include "cuda/CudaBackend.h"
#include "cuda/FusedEntry.h"
#include "cuda/Nvrtc.h"
#include "cuda/Probe.h"
#include "cuda/Unfed.h"
#include "program/HeldPointers.h"
#include "program/Rewriter.h"
#include "ptx/AccessWidth.h"
#include "ptx/Module.h"
#include "ptx/Part.h"
#include "support/Bytes.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <span>

namespace ceria::detail {

namespace {

struct Found {
    std::string name;
    std::string symbol;
    std::size_t parameters;
};

/// The kernels that a translation has under a name of their own, or else the instance that was asked for.
std::vector<Found> kernels_in(const KernelSource& source, const Translation& translation, const PtxModule& module) {
    if (!source.instance.empty()) {
        const std::string& symbol = translation.symbols.back();
        return {{source.instance, symbol, module.parameter_count(symbol)}};
    }
    std::vector<Found> all;
    for (const std::string& symbol : module.kernel_symbols())
        all.push_back({kernel_name_of(symbol), symbol, module.parameter_count(symbol)});
    std::vector<Found> kernels;
    std::ranges::copy_if(all, std::back_inserter(kernels), [&](const Found& kernel) {
        return !kernel.name.empty() && std::ranges::count(all, kernel.name, &Found::name) == 1;
    });
    return kernels;
}

/// The symbols are those of the kernels' parameters, in order, and then the instance's. With no kernels nothing is
/// added to the source, so the log of an error has nothing of Ceria's in it.
Translation probe(const KernelSource& source, int architecture, const std::vector<Found>& kernels) {
    std::vector<std::string> expressions;
    for (const Found& kernel : kernels) {
        for (std::size_t i = 0; i < kernel.parameters; ++i) expressions.push_back(probe_of(kernel.name, i));
    }
    if (!source.instance.empty()) expressions.push_back(source.instance);
    return translate(source, architecture, kernels.empty() ? "" : probe_prelude(), expressions);
}

/// Leaves out the kernels that the global scope cannot tell from other functions.
Translation probe_those_in_reach(const KernelSource& source, int architecture, std::vector<Found>& kernels) {
    try {
        return probe(source, architecture, kernels);
    } catch (const BuildError&) {
        if (!source.instance.empty()) throw;
    }
    std::erase_if(kernels, [&](const Found& kernel) {
        try {
            probe(source, architecture, {kernel});
            return false;
        } catch (const BuildError&) {
            return true;
        }
    });
    return probe(source, architecture, kernels);
}

Signature describe(const PtxModule& module, const Found& found, std::span<const std::string> probes) {
    const std::string& symbol = found.symbol;
    Signature kernel;
    kernel.name = found.name;
    kernel.symbol = symbol;
    std::ranges::transform(probes, std::back_inserter(kernel.parameters), read_probe);
    if (const auto nested = std::ranges::find_if(probes, probes_pointer_to_pointers); nested != probes.end())
        kernel.why_not_run = holds_pointers(kernel, {static_cast<std::size_t>(nested - probes.begin())});
    kernel.required_local = module.required_block(symbol);
    const std::vector<std::uint32_t> widths = access_widths(module.find(symbol), module.widest_access(symbol));
    for (KernelParameter& parameter : kernel.parameters) {
        parameter.data_alignment = std::max(parameter.type.alignment, widths.at(&parameter - kernel.parameters.data()));
        if (parameter.type.alignment > widest_alignment) parameter.space = AddressSpace::unsupported;
    }
    lay_out_row(kernel);
    return kernel;
}

/// nvcc's assembler aligns shared arrays for vector loads by itself. That of nvJitLink keeps what the PTX states.
std::string with_wide_shared_arrays(std::string ptx) {
    for (const char* narrow : {"1", "2", "4", "8"})
        boost::replace_all(ptx, fmt::format(".shared .align {} .b8 ", narrow), ".shared .align 16 .b8 ");
    return ptx;
}

} // namespace

StoredProgram compile_cuda(const KernelSource& source, int architecture) {
    const Translation plain = probe(source, architecture, {});
    std::vector<Found> kernels = kernels_in(source, plain, PtxModule(plain.ptx));
    const Translation translation = probe_those_in_reach(source, architecture, kernels);
    const PtxModule module(translation.ptx);
    // The symbol of an unnamed namespace need not be the same twice.
    const std::vector<Found> again = kernels_in(source, translation, module);

    StoredProgram program;
    std::string entries;
    std::span<const std::string> probes = translation.symbols;
    for (const Found& found : kernels) {
        Signature& kernel = program.kernels.emplace_back(
            describe(module, *std::ranges::find(again, found.name, &Found::name), probes.first(found.parameters)));
        probes = probes.subspan(found.parameters);
        entries += fused_entries(module, kernel);
        add_merge_part(module, source.options, kernel);
        if (module.uses_dynamic_shared_memory(kernel.symbol)) kernel.parameters.push_back(dynamic_shared_memory());
    }
    refuse_unfed(program.kernels, module, source.text);
    // All forms are in one module, so that they share its `__device__` variables.
    try {
        program.original = assemble(source, with_wide_shared_arrays(translation.ptx + entries));
    } catch (const BuildError&) {
        program.original = assemble(source, translation.ptx);
        for (Signature& kernel : program.kernels) {
            if (std::exchange(kernel.is_rewritten, false)) kernel.why_not_fused = "its fused form does not assemble";
            kernel.max_flat_group_size = 0;
            kernel.may_start_early = false;
            kernel.part = {};
        }
    }
    return program;
}

} // namespace ceria::detail
