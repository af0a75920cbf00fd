#include "opencl/OpenClQueues.h"

namespace ceria::detail {

void OpenClQueues::open(const cl::Context& context, const cl::Device& device, cl_command_queue_properties properties) {
    for (CommandQueue& target : queues_) {
        if (target.queue() != nullptr) continue;
        cl_int status = CL_SUCCESS;
        target.queue = cl::CommandQueue(context, device, properties, &status);
        check(status, "clCreateCommandQueue");
    }
}

cl_command_queue OpenClQueues::lend_run_queue() {
    const CommandQueue& run = queues_[static_cast<std::size_t>(Queue::run)];
    if (!run.holds.empty())
        check(enqueue(Queue::run, nullptr, clEnqueueBarrierWithWaitList, Purpose::order),
              "clEnqueueBarrierWithWaitList");
    return run.queue();
}

void OpenClQueues::note_time() {
    if (stopwatches_ == nullptr) return;
    check(enqueue(Queue::run, nullptr, clEnqueueMarkerWithWaitList, Purpose::time), "clEnqueueMarkerWithWaitList");
}

void OpenClQueues::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    queues_[static_cast<std::size_t>(queue)].holds.push_back(static_cast<const OpenClTicket&>(*until).event());
}

std::shared_ptr<Ticket> OpenClQueues::mark() {
    std::shared_ptr<Ticket> ticket;
    check(enqueue(Queue::run, &ticket, clEnqueueMarkerWithWaitList, Purpose::order), "clEnqueueMarkerWithWaitList");
    return ticket;
}

void OpenClQueues::drain() noexcept {
    for (CommandQueue& queue : queues_) {
        queue.holds.clear();
        queue.queue.finish();
    }
    compiling_ = nullptr;
}

} // namespace ceria::detail
