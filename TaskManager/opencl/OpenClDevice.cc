#include "opencl/OpenClDevice.h"

#include "opencl/ProgramBuilder.h"
#include "support/Bytes.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

class OpenClTicket final : public Ticket {
public:
    explicit OpenClTicket(cl::Event event) : event_(std::move(event)) {}

    bool has_ended() override { return has_waited_ || status() <= CL_COMPLETE; }

    void wait() override {
        if (has_waited_) return;
        // Having polled is not enough: only a wait makes the command's writes visible.
        const cl_int waited = event_.wait();
        if (waited == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) check(status(), "a kernel or a copy");
        check(waited, "clWaitForEvents");
        has_waited_ = true;
    }

    [[nodiscard]] const cl::Event& event() const { return event_; }

private:
    [[nodiscard]] cl_int status() const {
        cl_int status = CL_COMPLETE;
        check(event_.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &status), "clGetEventInfo");
        return status;
    }

    cl::Event event_;
    bool has_waited_ = false;
};

class OpenClPinnedBlock final : public PinnedBlock {
public:
    OpenClPinnedBlock(cl::CommandQueue queue, cl::Buffer buffer, std::size_t bytes)
        : queue_(std::move(queue)), buffer_(std::move(buffer)) {
        cl_int status = CL_SUCCESS;
        data_ =
            queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, nullptr, nullptr, &status);
        check(status, "clEnqueueMapBuffer");
    }
    OpenClPinnedBlock(const OpenClPinnedBlock&) = delete;
    OpenClPinnedBlock& operator=(const OpenClPinnedBlock&) = delete;
    ~OpenClPinnedBlock() override {
        queue_.enqueueUnmapMemObject(buffer_, data_);
        queue_.finish();
    }

    [[nodiscard]] std::byte* data() const override { return static_cast<std::byte*>(data_); }

private:
    cl::CommandQueue queue_;
    cl::Buffer buffer_;
    void* data_ = nullptr;
};

DeviceInfo::Kind kind_of(cl_device_type type) {
    if ((type & CL_DEVICE_TYPE_GPU) != 0) return DeviceInfo::Kind::gpu;
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceInfo::Kind::cpu : DeviceInfo::Kind::other;
}

/// The statuses with which an enqueue turns down a launch's shape and leaves the queue sound. NVIDIA 580 answers
/// `CL_OUT_OF_RESOURCES` for a work-group that needs too many registers.
bool is_refusal(cl_int status) {
    return status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE ||
           status == CL_INVALID_GLOBAL_WORK_SIZE || status == CL_OUT_OF_RESOURCES || status == CL_INVALID_VALUE;
}

} // namespace

OpenClDevice::OpenClDevice(const cl::Platform& platform, cl::Device device, Options options)
    : device_(std::move(device)),
      options_(std::move(options)), info_{device_.getInfo<CL_DEVICE_NAME>(), platform.getInfo<CL_PLATFORM_NAME>(),
                                          kind_of(device_.getInfo<CL_DEVICE_TYPE>()),
                                          device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()} {}

DeviceLimits OpenClDevice::open() {
    cl_int status = CL_SUCCESS;
    context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
    check(status, "clCreateContext");
    for (cl::CommandQueue* queue : {&mapping_queue_, &queues_[0].queue, &queues_[1].queue, &queues_[2].queue}) {
        *queue = cl::CommandQueue(context_, device_, 0, &status);
        check(status, "clCreateCommandQueue");
    }

    DeviceLimits limits;
    limits.memory = info_.memory;
    limits.max_allocation = device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    limits.max_constant = device_.getInfo<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>();
    limits.local_memory = device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>();
    limits.max_group_size = device_.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
    std::vector<std::size_t> max_local = device_.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
    max_local.resize(limits.max_local.size(), 1);
    std::copy(max_local.begin(), max_local.end(), limits.max_local.begin());
    limits.buffer_alignment = std::max(1U, device_.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8);
    limits.waits_asleep = info_.kind == DeviceInfo::Kind::cpu;
    limits.works_in_place = options_.zero_copy && info_.kind == DeviceInfo::Kind::cpu && shares_host_memory();
    return limits;
}

/// A driver may keep a copy of a `CL_MEM_USE_HOST_PTR` buffer. One that does not, even at an odd address, shows a
/// write in host memory with no map.
bool OpenClDevice::shares_host_memory() const {
    alignas(2) std::array<cl_uchar, 2> host{};
    const cl::Buffer buffer = make_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, 1, &host[1]);
    check(mapping_queue_.enqueueFillBuffer(buffer, cl_uchar{1}, 0, 1), "clEnqueueFillBuffer");
    check(mapping_queue_.finish(), "clFinish");
    return host[1] == 1;
}

Program OpenClDevice::build(const KernelSource& source) {
    BuiltProgram built = build_program(context_, device_, source, options_.cache_dir);
    Program program;
    program.from_cache = built.from_cache;
    for (Signature& signature : built.kernels) {
        program.kernels.push_back(
            std::make_unique<OpenClKernel>(std::move(signature), built.original, built.rewritten));
    }
    return program;
}

cl::Buffer OpenClDevice::make_buffer(cl_mem_flags flags, std::size_t bytes, void* host) const {
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(context_, flags, bytes, host, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

std::unique_ptr<PinnedBlock> OpenClDevice::allocate_pinned(std::size_t bytes) {
    return std::make_unique<OpenClPinnedBlock>(mapping_queue_,
                                               make_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes), bytes);
}

void OpenClDevice::resize_arena(std::uint32_t arena, std::uint64_t bytes) {
    if (arena >= arenas_.size()) arenas_.resize(arena + 1);
    arenas_[arena] = cl::Buffer();
    ++releases_;
    if (bytes != 0) arenas_[arena] = make_buffer(CL_MEM_READ_WRITE, bytes);
}

cl_mem OpenClDevice::arena(DeviceAddress address) const {
    return address.arena() == 0 ? nullptr : arenas_[address.arena()]();
}

void OpenClDevice::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    queues_[static_cast<std::size_t>(queue)].holds.push_back(static_cast<const OpenClTicket&>(*until).event());
}

template <class Command>
cl_int OpenClDevice::enqueue(Queue queue, TicketOut ticket, Command command) {
    CommandQueue& target = queues_[static_cast<std::size_t>(queue)];
    static_assert(sizeof(cl::Event) == sizeof(cl_event));
    const cl_event* holds = target.holds.empty() ? nullptr : &target.holds.front()();
    cl::Event event;
    const cl_int status = command(target.queue(), static_cast<cl_uint>(target.holds.size()), holds,
                                  ticket == nullptr ? nullptr : &event());
    if (status != CL_SUCCESS) return status;
    target.holds.clear();
    if (ticket != nullptr) {
        *ticket = std::make_shared<OpenClTicket>(std::move(event));
        check(target.queue.flush(), "clFlush");
    }
    return status;
}

void OpenClDevice::write(Queue queue, cl_mem buffer, std::uint64_t offset, std::span<const std::byte> from,
                         TicketOut ticket) {
    const auto command = [&](cl_command_queue target, auto... events) {
        return clEnqueueWriteBuffer(target, buffer, CL_FALSE, offset, from.size(), from.data(), events...);
    };
    check(enqueue(queue, ticket, command), "clEnqueueWriteBuffer");
}

void OpenClDevice::read(Queue queue, std::span<std::byte> to, cl_mem buffer, std::uint64_t offset, TicketOut ticket) {
    const auto command = [&](cl_command_queue target, auto... events) {
        return clEnqueueReadBuffer(target, buffer, CL_FALSE, offset, to.size(), to.data(), events...);
    };
    check(enqueue(queue, ticket, command), "clEnqueueReadBuffer");
}

void OpenClDevice::upload(Queue queue, DeviceAddress to, std::span<const std::byte> from, TicketOut ticket) {
    write(queue, arena(to), to.offset(), from, ticket);
}

void OpenClDevice::download(Queue queue, std::span<std::byte> to, DeviceAddress from, TicketOut ticket) {
    read(queue, to, arena(from), from.offset(), ticket);
}

void OpenClDevice::copy(DeviceAddress to, DeviceAddress from, std::uint64_t bytes) {
    const auto command = [&](cl_command_queue target, auto... events) {
        return clEnqueueCopyBuffer(target, arena(from), arena(to), from.offset(), to.offset(), bytes, events...);
    };
    check(enqueue(Queue::run, nullptr, command), "clEnqueueCopyBuffer");
}

std::shared_ptr<Ticket> OpenClDevice::mark() {
    std::shared_ptr<Ticket> ticket;
    check(enqueue(Queue::run, &ticket, clEnqueueMarkerWithWaitList), "clEnqueueMarkerWithWaitList");
    return ticket;
}

cl_mem OpenClDevice::lend(const Operand& operand) {
    if (operand.bytes == 0) return nullptr;
    for (const Loan& loan : loans_) {
        if (loan.operand.address == operand.address && loan.operand.bytes == operand.bytes &&
            loan.operand.is_misaligned == operand.is_misaligned) {
            return loan.buffer();
        }
    }

    cl::Buffer buffer;
    if (operand.is_misaligned) {
        buffer = make_buffer(CL_MEM_READ_WRITE, operand.bytes);
        write(Queue::run, buffer(), 0, {pointer_to(operand.address.offset()), operand.bytes}, nullptr);
    } else if (operand.address.arena() == 0) {
        const cl_mem_flags access = operand.writes ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
        buffer = make_buffer(access | CL_MEM_USE_HOST_PTR, operand.bytes, pointer_to(operand.address.offset()));
    } else {
        const cl_buffer_region region{operand.address.offset(), operand.bytes};
        cl_int status = CL_SUCCESS;
        buffer = arenas_[operand.address.arena()].createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
        check(status, "clCreateSubBuffer");
    }
    return loans_.emplace_back(Loan{operand, std::move(buffer)}).buffer();
}

void OpenClDevice::release_loans() {
    if (!loans_.empty()) ++releases_;
    loans_.clear();
}

void OpenClDevice::set_arguments(KernelObject& kernel, const Launch& launch) {
    const auto set_buffer = [&](std::size_t index, cl_mem buffer) { kernel.set(index, sizeof(cl_mem), &buffer); };
    if (std::exchange(kernel.releases_seen, releases_) != releases_) kernel.forget_arguments();

    const std::vector<KernelParameter>& parameters = launch.kernel->signature.parameters;
    std::size_t extra = parameters.size();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const KernelParameter& parameter = parameters[i];
        const Operand& operand = launch.operands[i];
        if (parameter.space == AddressSpace::value) {
            kernel.set(i, parameter.type.size, launch.row + parameter.row_offset);
        } else if (parameter.space == AddressSpace::local) {
            kernel.set(i, operand.bytes, nullptr);
        } else if (launch.form == Form::original) {
            set_buffer(i, lend(operand));
        } else {
            set_buffer(i, operand.is_misaligned ? lend(operand) : arena(operand.address));
            constexpr cl_ulong start = 0;
            kernel.set(extra++, sizeof start,
                       operand.is_misaligned ? static_cast<const void*>(&start) : launch.row + parameter.row_offset);
        }
    }
    if (launch.form == Form::rewritten) {
        set_buffer(extra, arena(launch.table));
        const cl_ulong first_row = launch.table.offset();
        kernel.set(extra + 1, sizeof first_row, &first_row);
    }
}

bool OpenClDevice::launch(std::size_t slot, const Launch& launch, TicketOut ticket) {
    KernelObject& kernel = static_cast<OpenClKernel*>(launch.kernel)->object(slot, launch.form);
    set_arguments(kernel, launch);

    const LaunchShape& shape = launch.shape;
    const bool is_fused = launch.tasks > 1;
    const std::array<std::size_t, 3> offset{0, 0, shape.dimensions};
    const std::array<std::size_t, 3> global{shape.global[0], shape.global[1],
                                            is_fused ? launch.tasks : shape.global[2]};
    const std::array<std::size_t, 3> local{shape.local[0], shape.local[1], shape.local[2]};
    const auto is_returned = [](const Loan& loan) { return loan.operand.is_misaligned && loan.operand.writes; };
    const bool returns_loans = std::any_of(loans_.begin(), loans_.end(), is_returned);

    const cl_int status = enqueue(Queue::run, returns_loans ? nullptr : ticket, [&](auto queue, auto... events) {
        return clEnqueueNDRangeKernel(queue, kernel.get(), is_fused ? 3 : shape.dimensions,
                                      is_fused ? offset.data() : nullptr, global.data(), local.data(), events...);
    });
    if (status == CL_SUCCESS && returns_loans) {
        for (const Loan& loan : loans_) {
            if (!is_returned(loan)) continue;
            read(Queue::run, {pointer_to(loan.operand.address.offset()), loan.operand.bytes}, loan.buffer(), 0, ticket);
        }
    }
    release_loans();
    if (is_refusal(status)) return false;
    check(status, "clEnqueueNDRangeKernel");
    return true;
}

void OpenClDevice::drain() noexcept {
    for (CommandQueue& queue : queues_) {
        queue.holds.clear();
        queue.queue.finish();
    }
    release_loans();
}

} // namespace ceria::detail
