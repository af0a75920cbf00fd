#include "schedule/ArgumentChecks.h"

#include "schedule/Attachments.h"
#include "support/Counted.h"
#include "support/Types.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <string_view>
#include <vector>

namespace ceria::detail {

namespace {

bool suits(const Access& access, const KernelParameter& parameter, bool is_native) {
    if (!access.type->is_plain) return false;
    const bool is_scratch = access.mode == Mode::scratch;
    if (is_native && parameter.is_buffer()) {
        if (access.is_box() || (!parameter.is_const && !access.is_output() && !is_scratch)) return false;
        if (parameter.type.name == type_of<std::byte>.name) return access.is_range() || is_scratch;
        const bool has_whole_rows = !access.is_tile() || access.type->size % parameter.type.size == 0;
        if (!has_whole_rows) return false;
    }
    if (!is_native && access.is_image() != (parameter.space == AddressSpace::image)) return false;
    switch (parameter.space) {
    case AddressSpace::image: return parameter.is_const || access.is_output();
    case AddressSpace::sampler: return is_sampler(access);
    case AddressSpace::symbol: return access.is_symbol() && !(parameter.is_const && access.is_output());
    case AddressSpace::value:
        return (access.mode == Mode::value || access.mode == Mode::in) && !access.has_gaps() &&
               feeds_value(*access.type, access.bytes, parameter.type);
    case AddressSpace::global:
    case AddressSpace::constant:
        return (access.is_range() || is_scratch) && holds_elements(*access.type, access.bytes, parameter.type);
    case AddressSpace::local:
        return access.mode == Mode::local && holds_elements(*access.type, access.bytes, parameter.type);
    default: return false;
    }
}

/// Ends the message for an argument that does not suit, where the two types do not speak for themselves.
std::string_view reason_against(const Access& access, const KernelParameter& parameter) {
    const Type& given = *access.type;
    if (parameter.space == AddressSpace::image)
        return access.is_image() ? ", which it may write: use overwrite() or inout()" : ": wrap a range in image()";
    if (parameter.space == AddressSpace::sampler) return ": pass sampler()";
    if (parameter.space == AddressSpace::symbol && access.is_output()) return ", which no kernel can write: use in()";
    if (parameter.space == AddressSpace::unsupported) return ", which Ceria cannot pass";
    if (!given.is_plain) return ", and a kernel takes only trivially copyable types";
    if (parameter.space != AddressSpace::value && given.is_number && mixes_flat_and_padded(given, parameter.type)) {
        return ", and a vector of three has the size of four: pass elements of that size, such as cl_float3, or take "
               "scalars and use vload3";
    }
    return "";
}

} // namespace

void refuse_arguments(const Task& task, const std::string& cause) {
    throw error_in<ArgumentError>(task, cause);
}

std::string declared(const Kernel& kernel, const KernelParameter& parameter) {
    std::string text = fmt::format("{} declares `{}`", kernel.origin, parameter.declaration);
    if (!parameter.type.is_number && parameter.type.size != 0 && !parameter.is_attached())
        text += fmt::format(" (size {})", parameter.type.size);
    return text;
}

void check_kernel(const Task& task, const Kernel& kernel) {
    const Signature& signature = kernel.signature;
    if (!signature.why_not_run.empty())
        refuse_arguments(
            task, fmt::format("`{}` of {} cannot run: {}", signature.name, kernel.origin, signature.why_not_run));
}

void check_arguments(const Task& task, const Kernel& kernel) {
    const Signature& signature = kernel.signature;
    if (task.accesses.size() != signature.parameters.size()) {
        std::vector<std::string_view> declarations;
        for (const KernelParameter& parameter : signature.parameters) declarations.push_back(parameter.declaration);
        refuse_arguments(task, fmt::format("it has {}, but {} declares {}: `{}({})`",
                                           counted(task.accesses.size(), "argument"), kernel.origin,
                                           declarations.size(), signature.name, fmt::join(declarations, ", ")));
    }
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        const KernelParameter& parameter = signature.parameters[i];
        if (suits(task.accesses[i], parameter, kernel.native != nullptr)) continue;
        const std::string_view reason = kernel.native != nullptr && task.accesses[i].is_box()
                                            ? ", and a range has one pitch: name the box's planes as tiles"
                                            : reason_against(task.accesses[i], parameter);
        refuse_arguments(task,
                         fmt::format("{}, but {}{}", describe_argument(task, i), declared(kernel, parameter), reason));
    }
}

} // namespace ceria::detail
