#include "opencl/OpenClLauncher.h"

#include "gpu/FlatTable.h"

#include <ceria/opencl.h>

#include <algorithm>
#include <functional>
#include <utility>

namespace ceria::detail {

namespace {

/// The statuses with which an enqueue turns down a launch's shape and leaves the queue sound. NVIDIA 580 answers
/// `CL_OUT_OF_RESOURCES` for a work-group that needs too many registers.
bool is_refusal(cl_int status) {
    return status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE ||
           status == CL_INVALID_GLOBAL_WORK_SIZE || status == CL_OUT_OF_RESOURCES || status == CL_INVALID_VALUE;
}

/// A launch as the driver gets it.
struct WorkSizes {
    cl_uint dimensions;
    std::array<std::size_t, 3> offset;
    std::array<std::size_t, 3> global;
    std::array<std::size_t, 3> local;
};

/// The third offset tells the rewritten form what kind of launch it is in, as `Signature::is_rewritten` describes.
WorkSizes work_sizes_of(const Launch& launch) {
    const LaunchShape& shape = launch.shape;
    WorkSizes sizes{shape.dimensions,
                    {shape.offset[0], shape.offset[1], shape.offset[2]},
                    shape.global,
                    {shape.local[0], shape.local[1], shape.local[2]}};
    if (launch.form != Form::rewritten) return sizes;
    if (launch.tasks > 1) {
        sizes.offset[2] = std::exchange(sizes.dimensions, 3);
        sizes.global[2] = launch.tasks;
    } else if (sizes.offset[2] != 0) {
        sizes.offset[2] += 2;
    }
    return sizes;
}

} // namespace

cl_mem OpenClLauncher::lend(const Operand& operand) {
    if (operand.bytes == 0) return nullptr;
    for (const Loan& loan : loans_) {
        // Twins are both written or neither is. An input that is copied may have the very bytes of an output.
        if (operand.is_repacked && loan.operand.writes != operand.writes) continue;
        if (loan.operand.address == operand.address && loan.operand.bytes == operand.bytes &&
            loan.operand.is_repacked == operand.is_repacked && loan.operand.has_layout_of(operand)) {
            return loan.buffer();
        }
    }

    cl::Buffer buffer;
    const std::uint32_t home = operand.address.arena();
    const bool lacks_sub_buffer = memory_.lacks_sub_buffers(home) || (home != 0 && quirks_.has_unsafe_sub_buffers);
    if (lacks_sub_buffer) {
        buffer = memory_.make_buffer(CL_MEM_READ_WRITE, operand.bytes);
        copier_.move(queue_, {buffer(), 0}, memory_.spot(operand.address), {operand.bytes});
    } else if (operand.is_repacked) {
        buffer = memory_.make_buffer(CL_MEM_READ_WRITE, operand.bytes);
        for (std::uint64_t plane = 0; plane < operand.planes; ++plane) {
            copier_.write(queue_, {buffer(), plane * operand.kernel_plane_pitch()},
                          pointer_to(operand.address.offset() + plane * operand.plane_pitch),
                          {operand.width, operand.rows, operand.kernel_pitch(), operand.pitch}, nullptr);
        }
    } else if (home == 0) {
        buffer = memory_.wrap_host_memory(pointer_to(operand.address.offset()), operand.bytes);
    } else {
        buffer = memory_.make_sub_buffer(operand.address, operand.bytes);
    }
    return loans_.emplace_back(Loan{operand, std::move(buffer), lacks_sub_buffer || operand.is_repacked}).buffer();
}

/// A guarded launch may be abandoned, and the program may then free its arrays. So their uploads must end before it
/// starts.
void OpenClLauncher::prepare_guard(const Launch& launch) {
    if (!launch.is_guarded) return;
    queues_.mark(queue_)->wait();
    if (quirks_.waits_at_exit) exit_shortcut_.emplace();
}

void OpenClLauncher::return_loans() {
    read_loans(nullptr);
    release_loans();
}

void OpenClLauncher::read_loans(Device::TicketOut ticket) {
    for (const Loan& loan : loans_) {
        if (!loan.is_returned()) continue;
        const Operand& range = loan.operand;
        const Rect rows = range.is_repacked || range.is_pitched
                              ? Rect{range.width, range.rows, range.pitch, range.kernel_pitch()}
                              : Rect{range.bytes};
        for (std::uint64_t plane = 0; plane < range.planes; ++plane) {
            const DeviceAddress to = range.address + plane * range.plane_pitch;
            const std::uint64_t from = plane * range.kernel_plane_pitch();
            range.is_repacked ? copier_.read(queue_, pointer_to(to.offset()), {loan.buffer(), from}, rows, ticket)
                              : copier_.move(queue_, memory_.spot(to), {loan.buffer(), from}, rows, ticket);
        }
    }
}

void OpenClLauncher::release_loans() {
    if (!loans_.empty()) memory_.note_release();
    loans_.clear();
    exit_shortcut_.reset();
}

void OpenClLauncher::set_arguments(KernelObject& kernel, const Launch& launch, cl_mem table) {
    const auto set_buffer = [&](std::size_t index, cl_mem buffer) { kernel.set(index, sizeof(cl_mem), &buffer); };
    kernel.forget_if_released(memory_.releases());

    const std::vector<KernelParameter>& parameters = launch.kernel->signature.parameters;
    std::size_t extra = parameters.size();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const KernelParameter& parameter = parameters[i];
        const Operand& operand = launch.operands[i];
        if (parameter.space == AddressSpace::value) {
            kernel.set(i, parameter.type.size, launch.row + parameter.row_offset);
        } else if (parameter.space == AddressSpace::local) {
            kernel.set(i, operand.bytes, nullptr);
        } else if (parameter.space == AddressSpace::image) {
            set_buffer(i, OpenClImages::handle_of(*launch.images[i]));
        } else if (parameter.space == AddressSpace::sampler) {
            cl_sampler sampler = images_.handle_of(operand.sampler);
            kernel.set(i, sizeof(cl_sampler), &sampler);
        } else if (launch.form == Form::original) {
            set_buffer(i, lend(operand));
        } else {
            set_buffer(i, operand.is_repacked ? lend(operand) : memory_.arena(operand.address));
            constexpr cl_ulong start = 0;
            kernel.set(extra++, sizeof start,
                       operand.is_repacked ? static_cast<const void*>(&start) : launch.row + parameter.row_offset);
        }
    }
    if (launch.form != Form::original) {
        set_buffer(extra, table);
        const cl_ulong first_row = launch.table.offset();
        kernel.set(extra + 1, sizeof first_row, &first_row);
        if (const cl_ulong links = launch.tasks; launch.form == Form::strand)
            kernel.set(extra + 2, sizeof links, &links);
    }
}

bool OpenClLauncher::launch(std::size_t slot, const Launch& launch, Device::TicketOut ticket) {
    queue_ = launch.queue;
    if (quirks_.assumes_near_offsets && launch.shape.is_far_out()) return launch_as_flat(slot, launch, ticket);
    return enqueue(slot, launch, memory_.arena(launch.table), ticket);
}

/// Gives one task a table of its own, so that the driver never sees its offset.
bool OpenClLauncher::launch_as_flat(std::size_t slot, const Launch& lone, Device::TicketOut ticket) {
    const Signature& signature = lone.kernel->signature;
    command::Launch alone;
    alone.kernel = lone.kernel;
    alone.shape = lone.shape;
    alone.flat = share_in(lone.shape, lone.flat_local);
    alone.tasks = 1;
    alone.rows.assign(lone.row, lone.row + signature.row_size);
    for (std::size_t i = 0; i < lone.operands.size(); ++i) {
        if (lone.operands[i].is_repacked)
            std::fill_n(&alone.rows[signature.parameters[i].row_offset], sizeof(cl_ulong), std::byte{0});
    }
    AlignedBytes table(flat_table_bytes(alone));
    write_flat_table(alone, table.data());
    loans_.push_back(
        {{}, memory_.make_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, table.size(), table.data()), false});

    Launch flat = lone;
    flat.form = Form::flat;
    flat.shape = alone.flat_shape();
    return enqueue(slot, flat, loans_.back().buffer(), ticket);
}

bool OpenClLauncher::enqueue(std::size_t slot, const Launch& launch, cl_mem table, Device::TicketOut ticket) {
    KernelObject& kernel = static_cast<OpenClKernel*>(launch.kernel)->object(slot, launch.form);
    set_arguments(kernel, launch, table);
    prepare_guard(launch);
    if (quirks_.traps_division) shield_kernel_division();
    const WorkSizes sizes = work_sizes_of(launch);
    const bool has_offset = sizes.offset != std::array<std::size_t, 3>{};
    if (quirks_.compiles_at_launch && kernel.note_shape(sizes.global, sizes.local, has_offset))
        queues_.expect_compiling();

    const bool returns_loans =
        !launch.is_guarded && std::any_of(loans_.begin(), loans_.end(), std::mem_fn(&Loan::is_returned));

    const cl_int status = queues_.enqueue(
        queue_, returns_loans ? nullptr : ticket,
        [&](auto queue, auto... events) {
            return clEnqueueNDRangeKernel(queue, kernel.get(), sizes.dimensions,
                                          has_offset ? sizes.offset.data() : nullptr, sizes.global.data(),
                                          sizes.local.data(), events...);
        },
        quirks_.compiles_at_launch ? OpenClQueues::Purpose::shown_work : OpenClQueues::Purpose::work);
    if (status == CL_SUCCESS && returns_loans) read_loans(ticket);
    if (status != CL_SUCCESS || !launch.is_guarded) release_loans();
    if (is_refusal(status)) return false;
    check(status, "clEnqueueNDRangeKernel");
    return true;
}

void OpenClLauncher::launch_merged(const MergedLaunch& launch, Device::TicketOut ticket) {
    KernelObject& kernel = static_cast<OpenClMergedModule*>(launch.module)->entry;
    kernel.forget_if_released(memory_.releases());
    std::size_t index = 0;
    const auto set_arena = [&](std::uint32_t arena) {
        cl_mem buffer = memory_.arena({arena, 0});
        kernel.set(index++, sizeof(cl_mem), &buffer);
    };
    set_arena(launch.table_arena);
    for (const std::uint32_t arena : launch.bases) set_arena(arena);
    kernel.set(index, sizeof launch.options, &launch.options);
    kernel.set(index + 1, std::max(launch.shared_bytes, 1U), nullptr);

    const std::size_t local = launch.threads;
    const std::size_t global = local * launch.groups;
    const auto command = [&](auto queue, auto... events) {
        return clEnqueueNDRangeKernel(queue, kernel.get(), 1, nullptr, &global, &local, events...);
    };
    check(queues_.enqueue(launch.queue, ticket, command), "clEnqueueNDRangeKernel");
}

/// Each range gets a buffer of its own, since a library may take the whole buffer to be its argument: CLBlast 1.5's
/// `Trsm` rewrites it from the start, and its offsets are 32 bits wide.
std::exception_ptr OpenClLauncher::call(const Launch& launch, cl_context context, cl_device_id device) {
    queue_ = launch.queue;
    const std::vector<NativeArgument> arguments =
        native_arguments(launch, [&](const Operand& range) { return lend(range); });
    const OpenClQueue queue{queues_.lend(queue_), context, device};

    prepare_guard(launch);
    if (quirks_.traps_division) shield_kernel_division();

    queues_.note_time(queue_);
    std::exception_ptr thrown = call_native(launch, &queue, arguments);
    queues_.note_time(queue_);
    if (!launch.is_guarded) return_loans();
    return thrown;
}

} // namespace ceria::detail

void ceria::check_opencl(cl_int status, const char* call) {
    detail::check(status, call);
}
