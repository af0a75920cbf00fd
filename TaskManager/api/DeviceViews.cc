// Device memory that passes between the program's queues and Buffers.

#include <ceria/detail/DeviceView.h>

#include "api/BufferParts.h"
#include "api/Helping.h"
#include "api/Recorder.h"
#include "api/Runtime.h"
#include "api/WaitPoll.h"
#include "gpu/Interop.h"
#include "schedule/Lender.h"

#include <ceria/Error.h>
#include <ceria/TaskManager.h>

#include <fmt/core.h>

#include <chrono>
#include <utility>

namespace ceria::detail {

namespace {

/// A device's thread takes about a tenth of this to enqueue a short list, and a sleeper half of it to wake.
constexpr Clock::duration enqueue_spin = std::chrono::microseconds(200);

/// The open device that a queue of the program's is on.
struct QueueSide {
    std::uint16_t device;
    Api api;
    Interop& interop;
};

/// Keeps the manager open for one of the calls, which are for the program's own threads.
class QueueCall {
public:
    QueueCall(Runtime& runtime, const char* name) : is_open_(allowed(runtime, name).closing()) {
        if (!is_open_) throw UsageError(fmt::format("{} was called after the TaskManager ended", name));
    }

private:
    static Runtime& allowed(Runtime& runtime, const char* name) {
        runtime.refuse_if_inherited();
        if (NativeScope::is_active() || Frame::current(runtime) != nullptr)
            throw UsageError(
                fmt::format("{} was called inside a task: there, only a native function has a queue", name));
        Recorder::refuse_wait(runtime, name);
        return runtime;
    }

    Closing::Delay is_open_;
};

QueueSide side_of(Runtime& runtime, const ProgramQueue& queue, const char* call) {
    const Api api = api_named(queue.backend);
    const std::vector<DeviceInfo>& found = runtime.found_devices();
    DeviceSet& devices = runtime.devices();
    const DriverJobs::Visit visit(runtime.driver_jobs());
    for (std::size_t device = 0; device < found.size(); ++device) {
        Interop* const interop = devices.device(device).interop(api);
        if (interop == nullptr || !interop->has(queue)) continue;
        devices.prefer(api);
        const bool works_in_place = devices.open(device, api).works_in_place;
        interop->check_queue(queue);
        if (!works_in_place) return {static_cast<std::uint16_t>(device), api, *interop};
        throw UsageError(fmt::format("{} needs device memory, but \"{}\" works in place: turn Config::zero_copy off",
                                     call, found[device].name));
    }
    throw UsageError(api == Api::cuda
                         ? fmt::format("{} was given a stream of a card that the manager does not use for CUDA", call)
                         : fmt::format("{} was given a queue of another device or OpenCL context than the manager's: "
                                       "give the manager that context, in Config::opencl_context",
                                       call));
}

/// A live view on a device. It is made in steps, and whichever of them throws, its end undoes the ones before.
class DeviceLoan {
public:
    DeviceLoan(std::shared_ptr<BufferState> handle, const Region& bytes, bool writes, const ProgramQueue& queue,
               const QueueSide& side, const char* call)
        : handle_(std::move(handle)), bytes_(bytes), writes_(writes), queue_(queue), side_(side), call_(call) {
        runtime_.buffers().add_view(*handle_, {this, bytes, writes, nullptr, call}, nullptr);
        ++runtime_.buffers().device_views;
        loan_->device = side.device;
    }
    DeviceLoan(const DeviceLoan&) = delete;
    DeviceLoan& operator=(const DeviceLoan&) = delete;
    ~DeviceLoan() { // NOLINT(bugprone-exception-escape): its allocations persist
        if (runtime_.is_inherited()) return;
        const OnShortage shortage(OnShortage::persist);
        if (!is_over_) end();
        runtime_.buffers().remove_view(*handle_, bytes_, this);
        --runtime_.buffers().device_views;
    }

    /// Has the program's queue follow the earlier tasks, and returns where it finds the bytes.
    DeviceSpot lend(std::size_t alignment) {
        GpuScheduler& scheduler = runtime_.devices().scheduler(side_.device);
        const std::uint64_t failures = scheduler.progress().failures();
        loan_->alignment = static_cast<std::uint32_t>(std::min(alignment, widest_alignment));
        take_turn();
        const auto is_enqueued = [&] { return scheduler.progress().has_reached(loan_->list); };
        if (!spin_until(enqueue_spin, is_enqueued)) sleep_and_poll(scheduler.progress().doorbell(), is_enqueued);
        if (scheduler.progress().failures() != failures)
            throw DeviceError(fmt::format("the device failed during {}, so the elements may not be there", call_));
        const Reach reach{loan_->address, loan_->address + bytes_.width, writes_};
        if (ImageCache& images = scheduler.images(); images.is_in_the_way_of(reach))
            visit_device([&images, reach](Where, const void*) { images.make_way_for(reach); });
        if (runtime_.devices().device(side_.device).takes_turns()) await_other_side();

        const DriverJobs::Visit visit(runtime_.driver_jobs());
        const auto held = scheduler.pass();
        side_.interop.lead(queue_);
        is_with_program_ = true;
        return side_.interop.locate(loan_->address);
    }

    /// For a new Buffer, whose value the program's queue is to leave at that address.
    void adopt(DeviceAddress address) {
        loan_->adopted = address;
        take_turn();
        side_.interop.follow(queue_);
    }

    /// For all of a Buffer that has been lent.
    void end_for_good() {
        handle_->is_given_back = true;
        runtime_.with_core_and_advance([&](Core& core) { core.lender().end_for_good(*loan_); });
        is_over_ = true;
        runtime_.buffers().release_bytes(*handle_);
    }

private:
    void take_turn() {
        OwnTask turn = internal_task_on(*handle_, bytes_, InternalWork::lend, writes_ ? Mode::inout : Mode::in);
        turn->as<role::Own>()->loan = loan_;
        turn->kernel = &visitor_for(runtime_, name_of(side_.api));
        turn->where = gpu(side_.device);
        turn->more().name = call_;
        turn.spawn();
        const auto is_settled = [&] { return loan_->is_made || turn->state == Task::State::ended; };
        wait_until(runtime_, call_, nullptr, false, is_settled, turn.operator->());
        if (loan_->is_made) return;
        const std::exception_ptr error = turn.wait();
        if (turn->failure) refuse_marked(call_, *turn->failure);
        std::rethrow_exception(error);
    }

    void await_other_side() {
        static const auto& nothing = *new std::function<void(Where, const void*)>([](Where, const void*) {});
        visit_device(nothing);
    }

    /// Calls it on the device's thread, and waits for the device.
    void visit_device(const std::function<void(Where, const void*)>& visit) {
        OwnTask turn = device_visit(runtime_, gpu(side_.device), name_of(side_.api), visit);
        turn->more().name = call_;
        turn.spawn();
        if (const std::exception_ptr error = turn.wait()) std::rethrow_exception(error);
    }

    void end() {
        // A step that has thrown still keeps the manager open, and a second delay could wait for that one.
        if (!is_with_program_) return runtime_.with_core_and_advance([&](Core& core) { core.lender().end(*loan_); });
        const Closing::Delay is_open(runtime_.closing());
        bool may_call_driver = false;
        runtime_.with_core([&](Core& core) { may_call_driver = core.may_call_driver_of(side_.device); });
        std::exception_ptr error;
        try {
            if (may_call_driver) side_.interop.follow(queue_);
            if (may_call_driver && !is_open && writes_) download_after_close();
        } catch (const Error&) {
            error = std::current_exception();
        }
        if (is_open) runtime_.with_core_and_advance([&](Core& core) { core.lender().end(*loan_, error); });
    }

    /// The host has a closed manager's values. The device's thread has gone, and Core's lock admits one in its place.
    void download_after_close() {
        runtime_.with_core([&](Core& /*core*/) {
            std::shared_ptr<Ticket> ticket;
            runtime_.devices()
                .device(side_.device)
                .download(Queue::run, pointer_to(bytes_.begin), loan_->address, {bytes_.width}, &ticket);
            ticket->wait();
        });
    }

    std::shared_ptr<BufferState> handle_;
    Runtime& runtime_ = *handle_->runtime;
    Region bytes_;
    bool writes_;
    ProgramQueue queue_;
    QueueSide side_;
    const char* call_;
    std::shared_ptr<Loan> loan_ = std::make_shared<Loan>();
    bool is_with_program_ = false;
    bool is_over_ = false;
};

/// Adopted memory would go stale if the program wrote the Buffer anywhere else, since no task would bring that back.
void check_writable_on(const BufferState& buffer, const QueueSide& side, const char* call) {
    if (!buffer.storage) {
        throw UsageError(fmt::format("{} was called on an adopted array, which the host must keep up to date: use a "
                                     "Buffer from allocate, or a vector that is moved in",
                                     call));
    }
    if (buffer.anchorage && buffer.anchorage->device != side.device) {
        throw UsageError(fmt::format("{} was given a queue of gpu({}), but the Buffer has adopted memory of gpu({})",
                                     call, side.device, buffer.anchorage->device));
    }
}

} // namespace

std::shared_ptr<BufferState> adopt_device_memory(TaskManager& manager, DeviceSpot memory, std::size_t count,
                                                 const Type& type, bool is_const, const ProgramQueue& queue,
                                                 void*& data) {
    constexpr const char* name = "adopt";
    if (count == 0) return nullptr;
    if (count > largest_range / type.size)
        throw UsageError(fmt::format("adopt was given {} elements, more than any memory holds", count));
    const std::shared_ptr<Runtime>& runtime = Insider::runtime_of(manager);
    // It goes last, since dropping it delays the manager's end too.
    std::shared_ptr<BufferState> handle;
    const QueueCall call(*runtime, name);
    const QueueSide side = side_of(*runtime, queue, name);

    ForeignArenas& foreign = runtime->buffers().foreign_arenas;
    const std::shared_ptr<const std::uint32_t> arena = foreign.take_arena();
    runtime->devices().scheduler(side.device).images().forget(*arena);
    const Interop::Attached attached = side.interop.attach(*arena, memory, count * type.size, is_const);
    if (attached.address.offset() % type.alignment != 0)
        throw UsageError(fmt::format("adopt was given {}, which is not aligned for {}", memory.memory, type.name));
    std::shared_ptr<const void> claim = foreign.claim(attached.span);

    using Kept = std::pair<std::shared_ptr<const std::uint32_t>, std::shared_ptr<void>>;
    handle = allocate_buffer(runtime, count, type, std::make_shared<Kept>(arena, attached.reference));
    handle->anchorage = {side.device, side.api, runtime->devices().apis(side.device)};
    handle->claim = std::move(claim);
    runtime->registry().note_use_of(side.api);
    DeviceLoan(handle, handle->bytes, true, queue, side, name).adopt(attached.address);
    data = pointer_to(handle->bytes.begin);
    return handle;
}

DeviceHold open_device_view(const std::shared_ptr<BufferState>& handle, Bytes bytes, std::size_t alignment, bool writes,
                            const ProgramQueue& queue) {
    const char* const name = writes ? "write_on()" : "read_on()";
    if (bytes.empty()) return {};
    const QueueCall call(*handle->runtime, name);
    const QueueSide side = side_of(*handle->runtime, queue, name);
    if (writes) check_writable_on(*handle, side, name);
    const auto loan = std::make_shared<DeviceLoan>(handle, region_of(bytes), writes, queue, side, name);
    return {loan, loan->lend(alignment), bytes.size()};
}

void give_back_device_memory(const std::shared_ptr<BufferState>& handle, Bytes bytes, const ProgramQueue& queue) {
    constexpr const char* name = "give_back()";
    if (!handle) return;
    if (!handle->anchorage || region_of(bytes) != handle->bytes)
        throw UsageError("give_back() takes all of a Buffer that has adopted device memory");
    const QueueCall call(*handle->runtime, name);
    const QueueSide side = side_of(*handle->runtime, queue, name);
    check_writable_on(*handle, side, name);
    DeviceLoan loan(handle, handle->bytes, true, queue, side, name);
    loan.lend(1);
    loan.end_for_good();
}

std::optional<int> cuda_card_for(TaskManager& manager, const BufferState* handle) {
    Runtime& runtime = *Insider::runtime_of(manager);
    runtime.refuse_if_inherited();
    const std::size_t devices = runtime.found_devices().size();
    for (std::size_t device = 0; device < devices; ++device) {
        if (handle != nullptr && handle->anchorage && handle->anchorage->device != device) continue;
        if (const Interop* const interop = runtime.devices().device(device).interop(Api::cuda)) return interop->card();
    }
    return std::nullopt;
}

} // namespace ceria::detail
