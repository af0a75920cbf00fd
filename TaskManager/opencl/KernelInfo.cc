#include "opencl/KernelInfo.h"

#include "program/BuiltInTypes.h"

#include <boost/tokenizer.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace ceria::detail {
namespace {

constexpr cl_uint nvidia_vendor_id = 0x10DE;

template <class T>
T argument_info(const cl::Kernel& kernel, cl_uint index, cl_kernel_arg_info what) {
    T value{};
    check(kernel.getArgInfo(index, what, &value), "clGetKernelArgInfo");
    return value;
}

template <class T>
T group_info(const cl::Kernel& kernel, const cl::Device& device, cl_kernel_work_group_info what) {
    T value{};
    check(kernel.getWorkGroupInfo(device, what, &value), "clGetKernelWorkGroupInfo");
    return value;
}

AddressSpace space_of(cl_kernel_arg_address_qualifier qualifier) {
    switch (qualifier) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL: return AddressSpace::global;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT: return AddressSpace::constant;
    case CL_KERNEL_ARG_ADDRESS_LOCAL: return AddressSpace::local;
    default: return AddressSpace::value;
    }
}

std::string declaration_of(const KernelParameter& parameter) {
    std::string_view name = parameter.name;
    if (name.starts_with(pocl_rename_prefix)) name.remove_prefix(pocl_rename_prefix.size());

    std::string_view space;
    if (parameter.space == AddressSpace::global) space = "global";
    if (parameter.space == AddressSpace::constant) space = "constant";
    if (parameter.space == AddressSpace::local) space = "local";
    if (space.empty()) return fmt::format("{} {}", parameter.type_name, name);
    return fmt::format(
        "{} {}{}{}* {}{}", space, parameter.is_const && parameter.space != AddressSpace::constant ? "const " : "",
        parameter.is_volatile ? "volatile " : "", parameter.type_name, parameter.is_restrict ? "restrict " : "", name);
}

/// For a parameter that has an access qualifier, or is a sampler or a queue. Some drivers put qualifiers in its type's
/// name.
void describe_object(KernelParameter& parameter, cl_kernel_arg_access_qualifier access) {
    const std::string type = parameter.type_name.substr(parameter.type_name.rfind(' ') + 1);
    const auto* const kind = std::ranges::find(image_kinds, type, &ImageKindFacts::opencl_type);
    parameter.space = kind != image_kinds.end() ? AddressSpace::image
                      : type == "sampler_t"     ? AddressSpace::sampler
                                                : AddressSpace::unsupported;
    if (parameter.is_attached()) parameter.type_name = type;
    parameter.declaration = declaration_of(parameter);
    if (parameter.space != AddressSpace::image) return;
    parameter.image_kind = static_cast<ImageKind>(kind - image_kinds.begin());
    parameter.is_const = access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    parameter.data_alignment = widest_pixel;
    parameter.declaration.insert(0, parameter.is_const                          ? "read_only "
                                    : access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY ? "write_only "
                                                                                : "read_write ");
}

KernelParameter query_parameter(const cl::Kernel& kernel, cl_uint index) {
    KernelParameter parameter;
    parameter.name = argument_info<std::string>(kernel, index, CL_KERNEL_ARG_NAME);
    parameter.type_name = argument_info<std::string>(kernel, index, CL_KERNEL_ARG_TYPE_NAME);
    parameter.space = space_of(argument_info<cl_uint>(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER));

    const auto access = argument_info<cl_uint>(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER);
    if (parameter.type_name.ends_with('*')) {
        parameter.type_name.pop_back();
        while (parameter.type_name.ends_with(' ')) parameter.type_name.pop_back();
        const auto qualifiers = argument_info<cl_bitfield>(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER);
        parameter.is_const = (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0 || parameter.space == AddressSpace::constant;
        parameter.is_volatile = (qualifiers & CL_KERNEL_ARG_TYPE_VOLATILE) != 0;
        parameter.is_restrict = (qualifiers & CL_KERNEL_ARG_TYPE_RESTRICT) != 0;
    } else if (access != CL_KERNEL_ARG_ACCESS_NONE || parameter.type_name == "sampler_t" ||
               parameter.type_name == "queue_t") {
        describe_object(parameter, access);
        return parameter;
    }
    parameter.type = built_in_type(parameter.type_name).value_or(Type{});
    parameter.declaration = declaration_of(parameter);
    return parameter;
}

} // namespace

std::vector<std::string> kernel_names(const cl::Program& program) {
    std::size_t count = 0;
    check(program.getInfo(CL_PROGRAM_NUM_KERNELS, &count), "clGetProgramInfo");
    if (count == 0) return {};
    std::string list;
    check(program.getInfo(CL_PROGRAM_KERNEL_NAMES, &list), "clGetProgramInfo");
    const boost::tokenizer<boost::char_separator<char>> names(list, boost::char_separator<char>(";"));
    return {names.begin(), names.end()};
}

Signature query_signature(const cl::Program& program, const cl::Device& device, const std::string& name) {
    cl_int status = CL_SUCCESS;
    const cl::Kernel kernel(program, name.c_str(), &status);
    check(status, "clCreateKernel");
    cl_uint count = 0;
    check(kernel.getInfo(CL_KERNEL_NUM_ARGS, &count), "clGetKernelInfo");

    Signature signature;
    signature.name = name;
    for (cl_uint i = 0; i < count; ++i) signature.parameters.push_back(query_parameter(kernel, i));
    signature.required_local =
        group_info<std::array<std::size_t, 3>>(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    signature.max_group_size = group_info<std::size_t>(kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
    signature.local_bytes = group_info<cl_ulong>(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
    // NVIDIA (driver 580) reports one byte for a kernel that has none.
    if (signature.local_bytes == 1 && device.getInfo<CL_DEVICE_VENDOR_ID>() == nvidia_vendor_id) {
        signature.local_bytes = 0;
    }
    return signature;
}

} // namespace ceria::detail
