#include "opencl/OpenClInterop.h"

#include "support/Bytes.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <string_view>

namespace ceria::detail {

namespace {

constexpr std::string_view other_context =
    "of another OpenCL context than the manager's: give the manager that one, in Config::opencl_context";

cl_command_queue command_queue_of(const ProgramQueue& queue) {
    return static_cast<cl_command_queue>(queue.handle);
}

template <class Handle>
Handle queue_fact(const ProgramQueue& queue, cl_command_queue_info name) {
    Handle handle = nullptr;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the handle is a pointer
    if (clGetCommandQueueInfo(command_queue_of(queue), name, sizeof(Handle), &handle, nullptr) != CL_SUCCESS)
        throw UsageError(fmt::format("{} is no OpenCL command queue", queue.handle));
    return handle;
}

[[noreturn]] void refuse_buffer(std::string_view what) {
    throw UsageError(fmt::format("adopt was given a cl_mem that is {}", what));
}

template <class Fact>
Fact buffer_fact(cl_mem buffer, cl_mem_info name) {
    Fact fact{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some facts are handles
    if (clGetMemObjectInfo(buffer, name, sizeof(Fact), &fact, nullptr) != CL_SUCCESS)
        refuse_buffer("null or not valid");
    return fact;
}

/// The end of all that is on a queue, in whatever order that runs. Another queue may wait for it.
cl::Event end_of(cl_command_queue queue) {
    cl::Event event;
    check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event()), "clEnqueueMarkerWithWaitList");
    check(clFlush(queue), "clFlush");
    return event;
}

} // namespace

bool OpenClInterop::has(const ProgramQueue& queue) const {
    return queue_fact<cl_device_id>(queue, CL_QUEUE_DEVICE) == device_();
}

void OpenClInterop::check_queue(const ProgramQueue& queue) const {
    if (queue_fact<cl_context>(queue, CL_QUEUE_CONTEXT) != context_())
        throw UsageError(fmt::format("the queue is {}", other_context));
}

Interop::Attached OpenClInterop::attach(std::uint32_t arena, DeviceSpot memory, std::uint64_t bytes, bool is_const) {
    auto* const buffer = static_cast<cl_mem>(memory.memory);
    if (buffer_fact<cl_context>(buffer, CL_MEM_CONTEXT) != context_()) refuse_buffer(other_context);
    if (buffer_fact<cl_mem_object_type>(buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) refuse_buffer("no buffer");
    if (const auto size = buffer_fact<std::size_t>(buffer, CL_MEM_SIZE); bytes > size)
        refuse_buffer(fmt::format("{} bytes long, too few for {}", size, bytes));
    const auto flags = buffer_fact<cl_mem_flags>(buffer, CL_MEM_FLAGS);
    if ((flags & CL_MEM_WRITE_ONLY) != 0) refuse_buffer("CL_MEM_WRITE_ONLY, but tasks must be able to read it");
    if ((flags & CL_MEM_READ_ONLY) != 0 && !is_const) refuse_buffer("CL_MEM_READ_ONLY: adopt it with const elements");
    if ((flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY)) != 0)
        refuse_buffer("barred to the host by a CL_MEM_HOST flag, but views and CPU functions must be able to reach it");

    auto* const parent = buffer_fact<cl_mem>(buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
    memory_.attach_arena(arena, buffer, parent != nullptr);
    return {{arena, 0},
            {address_of(parent != nullptr ? parent : buffer), buffer_fact<std::size_t>(buffer, CL_MEM_OFFSET), bytes},
            std::make_shared<cl::Buffer>(buffer, true)};
}

/// A fence that has failed is forgotten too. Else it would fail the first command of each queue that is used later.
void OpenClInterop::follow(const ProgramQueue& queue) {
    queues_.fences().add(end_of(command_queue_of(queue)), [](const cl::Event& old) {
        return old.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() <= CL_COMPLETE;
    });
}

void OpenClInterop::lead(const ProgramQueue& queue) {
    const cl::Event end = end_of(queues_.run_queue()());
    check(clEnqueueBarrierWithWaitList(command_queue_of(queue), 1, &end(), nullptr), "clEnqueueBarrierWithWaitList");
}

void OpenClInterop::await_program() {
    for (const cl::Event& fence : queues_.fences().open()) fence.wait();
}

} // namespace ceria::detail
