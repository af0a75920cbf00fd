#include "opencl/OpenClQueues.h"

namespace ceria::detail {

void OpenClQueues::open(const cl::Context& context, const cl::Device& device, cl_command_queue_properties properties) {
    context_ = context;
    device_ = device;
    properties_ = properties;
    for (const Queue queue : {Queue::upload, Queue::run, Queue::download}) at(queue);
}

OpenClQueues::CommandQueue& OpenClQueues::at(Queue queue) {
    CommandQueue& target = queues_[index_of(queue)];
    if (target.queue() == nullptr) {
        cl_int status = CL_SUCCESS;
        target.queue = cl::CommandQueue(context_, device_, properties_, &status);
        check(status, "clCreateCommandQueue");
    }
    fences_.catch_up(queue, [&](const cl::Event& fence) {
        check(clEnqueueBarrierWithWaitList(target.queue(), 1, &fence(), nullptr), "clEnqueueBarrierWithWaitList");
    });
    return target;
}

cl_command_queue OpenClQueues::lend(Queue queue) {
    const CommandQueue& target = at(queue);
    if (!target.holds.empty())
        check(enqueue(queue, nullptr, clEnqueueBarrierWithWaitList, Purpose::order), "clEnqueueBarrierWithWaitList");
    return target.queue();
}

void OpenClQueues::note_time(Queue queue) {
    if (stopwatches_ == nullptr) return;
    check(enqueue(queue, nullptr, clEnqueueMarkerWithWaitList, Purpose::time), "clEnqueueMarkerWithWaitList");
}

void OpenClQueues::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    queues_[static_cast<std::size_t>(queue)].holds.push_back(static_cast<const OpenClTicket&>(*until).event());
}

std::shared_ptr<Ticket> OpenClQueues::mark(Queue queue) {
    std::shared_ptr<Ticket> ticket;
    check(enqueue(queue, &ticket, clEnqueueMarkerWithWaitList, Purpose::order), "clEnqueueMarkerWithWaitList");
    return ticket;
}

void OpenClQueues::drain() noexcept {
    for (CommandQueue& queue : queues_) {
        queue.holds.clear();
        if (queue.queue() != nullptr) queue.queue.finish();
    }
    compiling_ = nullptr;
}

} // namespace ceria::detail
