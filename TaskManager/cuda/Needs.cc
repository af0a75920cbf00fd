#include "cuda/Needs.h"

#include "cuda/AddressFlow.h"
#include "cuda/Variables.h"
#include "program/ExtraArguments.h"
#include "program/HeldPointers.h"
#include "support/Bytes.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>

namespace ceria::detail {

namespace {

/// Nothing if no task can give an image for that instruction, which is no mere query.
std::optional<ImageKind> image_kind_for(const PtxStatement& instruction) {
    if (instruction.says(".1d"))
        return instruction.is({"tex"}) && instruction.opcode.ends_with(".s32") ? ImageKind::buffer : ImageKind::line;
    if (instruction.says(".2d")) return ImageKind::plane;
    if (instruction.says(".a2d")) return ImageKind::layers;
    if (instruction.says(".3d")) return ImageKind::volume;
    return std::nullopt;
}

/// A fetch ends with the type of its result, and then that of its coordinates.
Scalar fetched_by(const PtxStatement& fetch) {
    const std::string_view rest = fetch.opcode.substr(0, fetch.opcode.rfind('.'));
    return rest.ends_with(".u32") || rest.ends_with(".s32") ? Scalar::u32 : Scalar::f32;
}

/// Makes it an image, from the instructions that take it as their handle. Returns why it cannot be one, or nothing.
std::string_view make_image_parameter(KernelParameter& parameter, const std::set<std::string_view>& opcodes) {
    if (parameter.space != AddressSpace::value || !parameter.type.is_number)
        return "holds a texture or surface object, which Ceria cannot pass there: give that a parameter of its own";
    std::set<std::optional<ImageKind>> kinds;
    std::set<Scalar> fetched;
    std::set<bool> as_surface;
    bool writes = false;
    for (const std::string_view opcode : opcodes) {
        const PtxStatement instruction{PtxStatement::Kind::instruction, opcode, {}, opcode};
        if (!instruction.is({"txq", "suq"})) kinds.insert(image_kind_for(instruction));
        if (instruction.is({"tex", "tld4"})) fetched.insert(fetched_by(instruction));
        as_surface.insert(opcode.starts_with("su"));
        writes = writes || instruction.is({"sust", "sured"});
    }
    if (kinds.contains(std::nullopt)) return "is a cube map or has one-dimensional layers, which Ceria cannot pass";
    if (kinds.size() > 1 || as_surface.size() > 1)
        return "is used as several kinds of texture or surface: give each kind a parameter of its own";

    parameter.space = AddressSpace::image;
    parameter.image_kind = kinds.empty() ? ImageKind::plane : **kinds.begin();
    parameter.is_surface = *as_surface.begin();
    parameter.is_const = !writes;
    parameter.type.scalar = fetched.size() == 1 ? *fetched.begin() : Scalar::none;
    parameter.declaration = fmt::format("{} {}", facts_of(parameter.image_kind).name,
                                        parameter.is_surface ? "cudaSurfaceObject_t" : "cudaTextureObject_t");
    return {};
}

std::string why_not_run(Signature& kernel, const MemoryUse& use) {
    for (const auto& [index, opcodes] : use.handles) {
        const std::string_view cause = make_image_parameter(kernel.parameters[index], opcodes);
        if (!cause.empty()) return fmt::format("{} {}", name_parameters(kernel, {index}), cause);
    }
    if (use.has_other_handles) return "it finds a texture or surface object in memory: make that a parameter";
    if (!use.pointer_holders.empty()) return holds_pointers(kernel, use.pointer_holders);
    for (const KernelVariable& variable : kernel.variables) {
        if (variable.is_needed && use.pointer_variables.contains(variable.symbol)) {
            return fmt::format("`{}` holds pointers, which Ceria cannot pass: give each array a parameter of its own",
                               variable.declaration());
        }
    }
    return {};
}

} // namespace

void find_needs(std::span<Signature> kernels, const PtxModule& module, std::string_view source) {
    const std::vector<KernelVariable> variables = variables_of(module, source);
    for (Signature& kernel : kernels) {
        if (!kernel.why_not_run.empty()) continue;
        const MemoryUse use = memory_use_of(module, kernel.symbol, kernel.parameters);
        kernel.variables = variables;
        for (KernelVariable& variable : kernel.variables)
            variable.is_needed = variable.is_unset && use.read.contains(variable.symbol);
        kernel.why_not_run = why_not_run(kernel, use);
        if (!use.handles.empty() || std::ranges::any_of(kernel.variables, &KernelVariable::is_needed))
            note_attachments(kernel, true);
    }
}

void lay_out_symbols(Signature& kernel) {
    if (std::ranges::none_of(kernel.variables, &KernelVariable::is_needed)) return;
    for (KernelVariable& variable : kernel.variables) {
        if (!variable.is_unset) continue;
        variable.row_offset = kernel.row_size;
        kernel.row_size += sizeof(std::uint64_t);
    }
    kernel.row_size = static_cast<std::uint32_t>(round_up(kernel.row_size, kernel.row_alignment));
}

} // namespace ceria::detail
