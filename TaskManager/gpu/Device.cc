#include "gpu/Device.h"

#include <ceria/Error.h>

#include <fmt/format.h>

namespace ceria::detail {

Kernel& Program::kernel(std::string_view name, const KernelSource& source) const {
    std::vector<std::string_view> names;
    for (const std::unique_ptr<Kernel>& kernel : kernels) {
        if (kernel->signature.name == name) return *kernel;
        names.push_back(kernel->signature.name);
    }
    if (names.empty()) names.emplace_back("none");
    throw BuildError(fmt::format("{} has no kernel \"{}\"; it has {}", source.name, name, fmt::join(names, ", ")));
}

DeviceError refusal_of(const Launch& launch) {
    return DeviceError{fmt::format("the driver refused to launch kernel {}", launch.kernel->signature.name)};
}

std::vector<NativeArgument> native_arguments(const Launch& launch,
                                             const std::function<void*(const Operand&)>& memory_of) {
    const std::vector<KernelParameter>& parameters = launch.kernel->signature.parameters;
    std::vector<NativeArgument> arguments;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const Operand& range = launch.operands[i];
        arguments.push_back(parameters[i].is_buffer() ? NativeArgument{nullptr, memory_of(range), 0, range.rows,
                                                                       range.width, range.kernel_pitch()}
                                                      : NativeArgument{launch.row + parameters[i].row_offset});
    }
    return arguments;
}

std::exception_ptr call_native(const Launch& launch, const void* queue, std::span<const NativeArgument> arguments) {
    try {
        launch.kernel->native->call(queue, arguments);
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }
}

void Device::copy_from_peer(std::size_t /*peer*/, DeviceAddress /*to*/, DeviceAddress /*from*/, const Rect& /*rect*/) {
    throw DeviceError("the device has no peers");
}

std::shared_ptr<Image> Device::make_image(Api /*api*/, const ImageShape& /*shape*/) {
    throw DeviceError("the device has no images");
}

void Device::load_image(Image& /*image*/, const Operand& /*from*/) {
    throw DeviceError("the device has no images");
}

void Device::store_image(Image& /*image*/, const Operand& /*to*/) {
    throw DeviceError("the device has no images");
}

std::unique_ptr<MergedModule> Device::merge(Api /*api*/, std::span<const MergePart* const> /*parts*/) {
    throw BuildError("the device merges no kernels");
}

void Device::launch_merged(const MergedLaunch& /*launch*/, TicketOut /*ticket*/) {
    throw DeviceError("the device merges no kernels");
}

} // namespace ceria::detail
