#include "cuda/CudaClock.h"

#include <chrono>
#include <optional>
#include <utility>

namespace ceria::detail {

class CudaClock::EventPair final : public Stopwatch {
public:
    explicit EventPair(CudaClock& clock)
        : start(clock.take_event()), end(clock.take_event()), clock_(clock), anchor_(clock.anchor()) {}
    EventPair(const EventPair&) = delete;
    EventPair& operator=(const EventPair&) = delete;
    ~EventPair() override {
        clock_.spare_events_.push_back(std::move(start));
        clock_.spare_events_.push_back(std::move(end));
    }

    std::optional<Interval> read() override {
        const Context::Scope scope(clock_.context_);
        const auto before = between(anchor_->event.get(), start.get());
        const auto length = between(start.get(), end.get());
        if (!before || !length) return std::nullopt;
        return Interval{anchor_->time + *before, anchor_->time + *before + *length};
    }

    Owned<CUevent> start;
    Owned<CUevent> end;

private:
    static std::optional<Clock::duration> between(CUevent from, CUevent to) {
        float milliseconds = 0;
        if (cu().cuEventElapsedTime(&milliseconds, from, to) != CUDA_SUCCESS) return std::nullopt;
        return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double, std::milli>(milliseconds));
    }

    CudaClock& clock_;
    std::shared_ptr<const Anchor> anchor_;
};

CudaClock::CudaClock(const Context& context) : context_(context), idle_stream_(make_stream(context)) {}

std::unique_ptr<Stopwatch> CudaClock::time(CUstream stream, const std::function<void()>& command) {
    auto events = std::make_unique<EventPair>(*this);
    CERIA_CU(cuEventRecord, events->start.get(), stream);
    command();
    CERIA_CU(cuEventRecord, events->end.get(), stream);
    return events;
}

Owned<CUevent> CudaClock::take_event() {
    if (spare_events_.empty()) return make_event(context_, CU_EVENT_DEFAULT);
    Owned<CUevent> event = std::move(spare_events_.back());
    spare_events_.pop_back();
    return event;
}

/// The clocks drift, and the driver gives the time between two events as a float, so an anchor soon gets too old.
const std::shared_ptr<const CudaClock::Anchor>& CudaClock::anchor() {
    constexpr Clock::duration longest_use = std::chrono::milliseconds(200);
    constexpr int tries = 3;
    if (anchor_ && Clock::now() - anchor_->time < longest_use) return anchor_;

    // An event on an idle stream happens between the two readings, so the quickest try pins it down best.
    Clock::duration quickest = Clock::duration::max();
    for (int attempt = 0; attempt < tries; ++attempt) {
        Owned<CUevent> event = take_event();
        const Clock::time_point start = Clock::now();
        CERIA_CU(cuEventRecord, event.get(), idle_stream_.get());
        CERIA_CU(cuEventSynchronize, event.get());
        const Clock::duration taken = Clock::now() - start;
        if (taken >= quickest) continue;
        quickest = taken;
        anchor_ = std::make_shared<Anchor>(Anchor{std::move(event), start + taken / 2});
    }
    return anchor_;
}

} // namespace ceria::detail
