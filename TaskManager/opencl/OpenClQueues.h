#pragma once

#include "gpu/Device.h"
#include "gpu/Fences.h"
#include "opencl/OpenCl.h"
#include "opencl/OpenClStopwatch.h"
#include "opencl/OpenClTicket.h"

#include <array>
#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

/// A device's in-order queues, with the events that order and time their commands. `Device` has the contracts.
class OpenClQueues {
public:
    enum class Purpose : std::uint8_t {
        work,
        shown_work, ///< The driver reports when it starts to run.
        order,      ///< It only waits, so a trace leaves it out.
        time,       ///< A marker that tells a trace when the queue has got this far.
    };

    /// Makes the queues that every program needs, and may be called again after it threw. Others come when first used.
    void open(const cl::Context& context, const cl::Device& device, cl_command_queue_properties properties);

    /// Calls `command(queue, wait count, wait list, event)` with the queue's holds, and returns its status.
    template <class Command>
    cl_int enqueue(Queue queue, Device::TicketOut ticket, Command command, Purpose purpose = Purpose::work);

    /// For commands that do not pass through `enqueue`. They wait for its holds too.
    cl_command_queue lend(Queue queue);
    /// Tells a trace, if there is one, when the queue has got this far.
    void note_time(Queue queue);
    /// Guards the signals until the next launch has started, since the driver may compile its kernel first.
    void expect_compiling() { compiling_ = std::make_shared<std::optional<SignalGuard>>(std::in_place); }

    // Any thread may call these two.
    Fences<cl::Event>& fences() { return fences_; }
    /// The run queue, whose next command follows the fences so far.
    const cl::CommandQueue& run_queue() { return at(Queue::run).queue; }

    void hold(Queue queue, const std::shared_ptr<Ticket>& until);
    std::shared_ptr<Ticket> mark(Queue queue);
    void time_into(Stopwatches* stopwatches) { stopwatches_ = stopwatches; }
    void drain() noexcept;

private:
    struct CommandQueue {
        cl::CommandQueue queue;
        std::vector<cl::Event> holds; ///< The events that its next command must wait for.
    };

    CommandQueue& at(Queue queue);

    cl::Context context_;
    cl::Device device_;
    cl_command_queue_properties properties_ = 0;
    std::array<CommandQueue, queue_count> queues_;
    Fences<cl::Event> fences_;
    CompileGuard compiling_; ///< Of the last launch that the driver may have compiled for.
    Stopwatches* stopwatches_ = nullptr;
    OpenClStopwatch::Offset clock_offset_;
};

template <class Command>
cl_int OpenClQueues::enqueue(Queue queue, Device::TicketOut ticket, Command command, Purpose purpose) {
    CommandQueue& target = at(queue);
    static_assert(sizeof(cl::Event) == sizeof(cl_event));
    const cl_event* holds = target.holds.empty() ? nullptr : &target.holds.front()();
    cl::Event event;
    const bool is_timed = stopwatches_ != nullptr && purpose != Purpose::order;
    const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
    const cl_int status = command(target.queue(), static_cast<cl_uint>(target.holds.size()), holds,
                                  ticket == nullptr && !is_timed ? nullptr : &event());
    if (status != CL_SUCCESS) return status;
    if (is_timed) {
        stopwatches_->push_back(std::make_unique<OpenClStopwatch>(event, Interval{start, Clock::now()},
                                                                  purpose == Purpose::time, clock_offset_));
    }
    target.holds.clear();
    if (ticket != nullptr) {
        *ticket = std::make_shared<OpenClTicket>(std::move(event), purpose == Purpose::shown_work,
                                                 queue == Queue::run ? compiling_ : nullptr);
        check(target.queue.flush(), "clFlush");
    }
    return status;
}

} // namespace ceria::detail
