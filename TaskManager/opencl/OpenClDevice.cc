#include "opencl/OpenClDevice.h"

#include "memory/HostMemory.h"
#include "opencl/ProgramBuilder.h"
#include "ptx/MergedEntry.h"

#include <ceria/Error.h>
#include <ceria/opencl.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

DeviceInfo::Kind kind_of(cl_device_type type) {
    if ((type & CL_DEVICE_TYPE_GPU) != 0) return DeviceInfo::Kind::gpu;
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceInfo::Kind::cpu : DeviceInfo::Kind::other;
}

} // namespace

OpenClDevice::OpenClDevice(const cl::Platform& platform, cl::Device device, Options options)
    : device_(std::move(device)),
      options_(std::move(options)), info_{device_.getInfo<CL_DEVICE_NAME>(),
                                          platform.getInfo<CL_PLATFORM_NAME>(),
                                          kind_of(device_.getInfo<CL_DEVICE_TYPE>()),
                                          device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
                                          std::string(OpenClQueue::backend),
                                          is_in_host_memory(device_) ? usable_host_memory() : 0},
      quirks_(quirks_of(device_)) {}

DeviceLimits OpenClDevice::open(Api /*api*/) {
    const SignalGuard signals;
    // The context may be the program's, or left by a call that threw.
    if (context_() == nullptr) {
        cl_int status = CL_SUCCESS;
        context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
        check(status, "clCreateContext");
    }
    const cl_command_queue_properties properties = options_.profiles ? CL_QUEUE_PROFILING_ENABLE : 0;
    memory_.open(device_, properties);
    queues_.open(context_, device_, properties);

    if (quirks_.mixes_up_devices && !pocl_instance_) pocl_instance_.emplace();
    if (quirks_.waits_at_exit) ExitShortcut::prepare();

    DeviceLimits limits;
    limits.memory = info_.memory;
    limits.host_memory = info_.host_memory;
    limits.max_allocation = device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    limits.max_constant = device_.getInfo<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>();
    limits.local_memory = device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>();
    limits.max_group_size = largest_group(device_);
    std::vector<std::size_t> max_local = device_.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
    max_local.resize(limits.max_local.size(), 1);
    std::copy(max_local.begin(), max_local.end(), limits.max_local.begin());
    limits.buffer_alignment = std::max(1U, device_.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8);
    limits.assumes_near_offsets = quirks_.assumes_near_offsets;
    const std::uint32_t units = device_.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>();
    if (info_.kind == DeviceInfo::Kind::gpu) limits.compute_units = units;
    limits.groups_at_once = limits.compute_units != 0 ? groups_a_compute_unit * units : units;
    limits.long_group_bytes = limits.compute_units != 0 ? long_bytes_of_a_gpus_group : 0;
    limits.images = image_limits_of(context_, device_);
    if (quirks_.has_unsafe_buffer_images) limits.images[static_cast<std::size_t>(ImageKind::buffer)] = {};
    limits.merges = quirks_.has_ptx_binaries;
    // A list may wait for the program's queues, and a thread that is asleep in that wait could not enqueue the next.
    // Nor could kernels that take host addresses use the program's buffers.
    const bool is_own_cpu = info_.kind == DeviceInfo::Kind::cpu && options_.context() == nullptr;
    limits.waits_asleep = is_own_cpu;
    limits.works_in_place = options_.zero_copy && is_own_cpu && memory_.shares_host_memory();
    if (!limits.works_in_place) copier_.make_bounce_buffer();
    return limits;
}

Program OpenClDevice::build(const KernelSource& source) {
    const SignalGuard signals;
    KernelSource own = source;
    if (pocl_instance_ && pocl_instance_->number() != 0)
        own.options += " -DCERIA__INSTANCE=" + std::to_string(pocl_instance_->number());
    BuiltProgram built = build_program(context_, device_, own, options_.cache_dir);
    Program program;
    program.from_cache = built.from_cache;
    for (Signature& signature : built.kernels) {
        program.kernels.push_back(std::make_unique<OpenClKernel>(
            std::move(signature), std::array{built.original, built.rewritten, built.flat, built.rewritten}));
    }
    return program;
}

/// The driver keeps what it assembles in a cache of its own.
std::unique_ptr<MergedModule> OpenClDevice::merge(Api api, std::span<const MergePart* const> parts) {
    const std::string ptx = merged_ptx(parts, api);
    const cl::Program program = program_from_binary(context_, device_, {ptx.c_str(), ptx.c_str() + ptx.size() + 1}, "");
    if (program() == nullptr) throw BuildError("the merged kernels do not build");
    cl_int status = CL_SUCCESS;
    auto module = std::make_unique<OpenClMergedModule>();
    module->entry = KernelObject(cl::Kernel(program, merged::entry_name, &status));
    check(status, "clCreateKernel");
    return module;
}

void OpenClDevice::drain() noexcept {
    queues_.drain();
    launcher_.release_loans();
}

std::optional<CardId> OpenClDevice::card() const {
    CardId id{};
    if (!has_extension(device_, "cl_khr_device_uuid")) return std::nullopt;
    if (clGetDeviceInfo(device_(), CL_DEVICE_UUID_KHR, id.size(), id.data(), nullptr) != CL_SUCCESS)
        return std::nullopt;
    return id;
}

bool OpenClDevice::can_import() const {
    return OpenClMemory::has_import_call() && has_extension(device_, "cl_khr_external_memory_opaque_fd");
}

} // namespace ceria::detail
