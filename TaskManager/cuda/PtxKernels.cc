#include "cuda/PtxKernels.h"

#include "cuda/AddressFlow.h"
#include "cuda/KernelSymbol.h"
#include "cuda/Numbers.h"
#include "program/HeldPointers.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

namespace ceria::detail {

namespace {

bool is_for_programs(std::string_view name) {
    return !contains(name, "<") || !(name.starts_with("thrust::") || name.starts_with("cub::") || contains(name, "{"));
}

/// Compilers declare all integers as unsigned, so the sign is unknown. Bits with no type may be a floating-point
/// number too, so no number is converted to them.
std::string_view number_declared(const PtxModule::Parameter& declared) {
    static const std::map<std::string_view, std::string_view> names{
        {".u8", "signed char"}, {".s8", "signed char"}, {".u16", "short"}, {".s16", "short"},
        {".u32", "int"},        {".s32", "int"},        {".u64", "long"},  {".s64", "long"},
        {".f16", "__half"},     {".f32", "float"},      {".f64", "double"}};
    const auto name = names.find(declared.type);
    return name == names.end() || declared.count != 1 ? "" : name->second;
}

Type type_named(std::string_view name) {
    const auto* const number = std::ranges::find(cuda_numbers, name, &CudaNumber::name);
    if (number == cuda_numbers.end()) return {};
    return {.scalar = number->scalar, .is_number = true, .alignment = number->size, .size = number->size, .name = {}};
}

/// `type` is its C++ type, or empty if that is unknown.
KernelParameter value_parameter(const PtxModule::Parameter& declared, std::string_view type) {
    KernelParameter parameter;
    parameter.type = type_named(type_named(type).is_number ? type : number_declared(declared));
    parameter.declaration = type.empty() ? number_declared(declared) : type;
    if (parameter.type.is_number) return parameter;
    if (declared.type.empty()) {
        // Such as the `.texref` of old PTX.
        parameter.space = AddressSpace::unsupported;
        parameter.declaration = declared.name;
        return parameter;
    }
    const auto element = static_cast<std::uint32_t>(number_in(declared.type.substr(2)) / 8);
    parameter.type.size = element * declared.count;
    parameter.type.alignment = std::max(element, static_cast<std::uint32_t>(declared.alignment));
    if (type.empty()) parameter.declaration = fmt::format("a struct of {} bytes", parameter.type.size);
    return parameter;
}

/// `type` is like `float const*`. One that points to no number takes any elements.
KernelParameter pointer_parameter(std::string_view type) {
    KernelParameter parameter;
    parameter.space = AddressSpace::global;
    parameter.declaration = type;
    const auto drop = [&](std::string_view ending) {
        const bool has_it = type.ends_with(ending);
        if (has_it) type.remove_suffix(ending.size());
        return has_it;
    };
    drop("*");
    drop(" volatile");
    parameter.is_const = drop(" const");
    parameter.type = type_named(type);
    return parameter;
}

} // namespace

std::vector<Signature> named_kernels(const PtxModule& module) {
    std::vector<Signature> all;
    for (const std::string& symbol : module.kernel_symbols()) {
        all.emplace_back().symbol = symbol;
        all.back().name = KernelSymbol(symbol).name;
    }
    std::vector<Signature> kernels;
    std::ranges::copy_if(all, std::back_inserter(kernels), [&](const Signature& kernel) {
        return is_for_programs(kernel.name) && std::ranges::count(all, kernel.name, &Signature::name) == 1;
    });
    return kernels;
}

void read_parameters(const PtxModule& module, Signature& kernel) {
    const std::vector<PtxModule::Parameter> declared = module.find(kernel.symbol).parameters();
    std::vector<std::string> types = KernelSymbol(kernel.symbol).parameter_types;
    const bool has_types = types.size() == declared.size();
    if (!has_types) types.assign(declared.size(), "");
    for (std::size_t i = 0; i < declared.size(); ++i)
        kernel.parameters.push_back(value_parameter(declared[i], types[i]));

    if (!has_types) {
        const std::set<std::size_t> addresses = memory_use_of(module, kernel.symbol, kernel.parameters).addresses;
        for (std::size_t i = 0; i < declared.size(); ++i) {
            if (declared[i].is_pointer || (declared[i].type.ends_with("64") && addresses.contains(i)))
                types[i] = "void*";
        }
    }
    std::set<std::size_t> nested;
    for (std::size_t i = 0; i < declared.size(); ++i) {
        const std::string_view type = types[i];
        // The second is a pointer to arrays, such as `float (*) [4]`.
        if (!type.ends_with('*') && !(type.ends_with(']') && contains(type, "(*)"))) continue;
        kernel.parameters[i] = pointer_parameter(type);
        if (std::ranges::count(type.substr(type.rfind('>') + 1), '*') > 1 && nested.empty()) nested = {i};
    }
    if (!nested.empty()) kernel.why_not_run = holds_pointers(kernel, nested);
}

} // namespace ceria::detail
