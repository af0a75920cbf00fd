#pragma once

#include "cuda/Context.h"
#include "cuda/CudaClock.h"
#include "gpu/Device.h"
#include "gpu/Fences.h"

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace ceria::detail {

/// A card's streams, with the events that order and time their commands. `Device` has the contracts.
class CudaQueues {
public:
    using Fence = std::shared_ptr<CUevent_st>;

    explicit CudaQueues(const Context& context) : context_(context) {}

    /// Makes the streams that it lacks, so it may be called again after it threw.
    void open();
    /// Its next command follows the `fences` so far. Any thread may call it.
    [[nodiscard]] CUstream stream(Queue queue) {
        CUstream stream = streams_[index_of(queue)].get();
        fences_.catch_up(queue, [&](const Fence& fence) { CERIA_CU(cuStreamWaitEvent, stream, fence.get(), 0); });
        return stream;
    }
    Fences<Fence>& fences() { return fences_; }
    /// Held during a capture. No other thread may then use the run queue, or wait for the whole context.
    std::mutex& capture_mutex() { return capture_mutex_; }

    void hold(Queue queue, const std::shared_ptr<Ticket>& until);
    std::shared_ptr<Ticket> mark(Queue queue);
    void time_into(Stopwatches* stopwatches) { stopwatches_ = stopwatches; }
    void drain() noexcept;

    // These need the context current.
    /// Calls `command`, which enqueues on that queue, and times it if a trace asks for that.
    template <class Command>
    void timed(Queue queue, Command command) {
        if (stopwatches_ == nullptr) return command();
        if (!clock_) clock_.emplace(context_);
        stopwatches_->push_back(clock_->time(stream(queue), command));
    }
    /// Gives a ticket for the queue's last command, if one is asked for.
    void issue(Queue queue, Device::TicketOut ticket);

private:
    class Event;

    const Context& context_;
    std::array<Owned<CUstream>, queue_count> streams_;
    Fences<Fence> fences_;
    std::mutex capture_mutex_;
    std::vector<Owned<CUevent>> spare_events_;
    Stopwatches* stopwatches_ = nullptr;
    std::optional<CudaClock> clock_;
};

} // namespace ceria::detail
