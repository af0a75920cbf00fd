#include "program/ExtraArguments.h"

#include "support/Bytes.h"

#include <fmt/core.h>

#include <algorithm>

namespace ceria::detail {

namespace {

KernelParameter sampler_parameter() {
    KernelParameter parameter;
    parameter.space = AddressSpace::sampler;
    parameter.declaration = "sampler(...)";
    return parameter;
}

/// A symbol that has no place in the kernel's rows gets one at their end, which the fused forms know nothing of.
KernelParameter symbol_parameter(Signature& kernel, std::size_t index) {
    const KernelVariable& variable = kernel.variables[index];
    KernelParameter parameter;
    parameter.space = AddressSpace::symbol;
    parameter.declaration = variable.declaration();
    parameter.is_const = variable.is_constant;
    parameter.variable = static_cast<std::uint32_t>(index);
    parameter.row_offset = variable.row_offset;
    if (variable.row_offset != KernelVariable::no_place) return parameter;
    parameter.row_offset = kernel.row_size;
    kernel.row_size += kernel.row_alignment;
    kernel.is_rewritten = false;
    kernel.max_flat_group_size = 0;
    kernel.why_not_fused = fmt::format("it is given the symbol `{}`, which it can do without", variable.name);
    return parameter;
}

} // namespace

Signature with_parameters_for(Signature kernel, std::span<const ExtraArgument> extras) {
    std::vector<KernelParameter>& parameters = kernel.parameters;
    if (std::ranges::count(extras, AddressSpace::local, &ExtraArgument::space) != 0)
        std::erase_if(parameters, [](const KernelParameter& one) { return one.space == AddressSpace::local; });
    for (const ExtraArgument& extra : extras) {
        KernelParameter added = extra.space == AddressSpace::local     ? dynamic_shared_memory()
                                : extra.space == AddressSpace::sampler ? sampler_parameter()
                                                                       : symbol_parameter(kernel, extra.variable);
        if (added.is_attached()) note_attachments(kernel, true);
        const auto place = static_cast<std::ptrdiff_t>(std::min(extra.index, parameters.size()));
        parameters.insert(parameters.begin() + place, std::move(added));
    }
    return kernel;
}

std::optional<std::size_t> sampler_for(std::span<const KernelParameter> parameters, std::size_t texture) {
    std::optional<std::size_t> found;
    for (std::size_t i = 0; i < parameters.size() && found.value_or(0) <= texture; ++i) {
        if (parameters[i].space == AddressSpace::sampler) found = i;
    }
    return found;
}

void note_attachments(Signature& kernel, bool could_merge) {
    kernel.has_attachments = kernel.shares_variables = true;
    kernel.part = {};
    if (could_merge) kernel.why_not_merged = "it takes images or symbols";
}

} // namespace ceria::detail
