#include "cuda/CudaQueues.h"

#include <utility>

namespace ceria::detail {

/// Only the scheduler's thread may hold such a ticket, since its destructor returns the event to a list with no lock.
class CudaQueues::Event final : public Ticket {
public:
    Event(CudaQueues& queues, Queue queue) : Ticket(Api::cuda), queues_(queues) {
        if (queues.spare_events_.empty()) {
            event_ = make_event(queues.context_);
        } else {
            event_ = std::move(queues.spare_events_.back());
            queues.spare_events_.pop_back();
        }
        CERIA_CU(cuEventRecord, get(), queues.stream(queue));
    }
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;
    ~Event() override { queues_.spare_events_.push_back(std::move(event_)); }

    [[nodiscard]] CUevent get() const { return event_.get(); }

    bool has_ended() override {
        if (result_ == CUDA_ERROR_NOT_READY) result_ = cu().cuEventQuery(get());
        return result_ != CUDA_ERROR_NOT_READY;
    }
    /// Synchronises even if a query has shown the end, since only that flushes the kernels' `printf`.
    void wait() override {
        if (!std::exchange(has_waited_, true)) result_ = cu().cuEventSynchronize(get());
        check(result_, "a kernel or a copy");
    }

private:
    CudaQueues& queues_;
    Owned<CUevent> event_;
    CUresult result_ = CUDA_ERROR_NOT_READY;
    bool has_waited_ = false;
};

void CudaQueues::open() {
    const Context::Scope scope(context_);
    for (Owned<CUstream>& stream : streams_) {
        if (!stream) stream = make_stream(context_);
    }
}

void CudaQueues::issue(Queue queue, Device::TicketOut ticket) {
    if (ticket != nullptr) *ticket = std::make_shared<Event>(*this, queue);
}

void CudaQueues::hold(Queue queue, const std::shared_ptr<Ticket>& until) {
    const Context::Scope scope(context_);
    CERIA_CU(cuStreamWaitEvent, stream(queue), static_cast<const Event&>(*until).get(), 0);
}

std::shared_ptr<Ticket> CudaQueues::mark(Queue queue) {
    const Context::Scope scope(context_);
    return std::make_shared<Event>(*this, queue);
}

void CudaQueues::drain() noexcept {
    const Context::Scope scope(context_);
    for (const Owned<CUstream>& stream : streams_) cu().cuStreamSynchronize(stream.get());
}

} // namespace ceria::detail
