#pragma once

#include "gpu/Device.h"
#include "opencl/OpenCl.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

namespace ceria::detail {

/// Reads the profile of a command on a profiling queue.
class OpenClStopwatch final : public Stopwatch {
public:
    /// How far the host's clock is ahead of the device's, once that is known.
    using Offset = std::optional<Clock::duration>;

    /// `enqueued` is the time that the call took. Of a marker only the end counts, since it starts by waiting.
    OpenClStopwatch(cl::Event event, Interval enqueued, bool is_marker, Offset& offset)
        : event_(std::move(event)), enqueued_(enqueued), is_marker_(is_marker), offset_(offset) {}

    std::optional<Interval> read() override {
        const auto queued = time_of(CL_PROFILING_COMMAND_QUEUED);
        const auto end = time_of(CL_PROFILING_COMMAND_END);
        const auto start = is_marker_ ? end : time_of(CL_PROFILING_COMMAND_START);
        if (!queued || !start || !end) return std::nullopt;
        // OpenCL 1.2 cannot match the clocks, but the command was queued during the call. The offset changes only as
        // far as that demands, so it follows the drift and does not shuffle neighbours.
        const Clock::duration least = enqueued_.start - *queued;
        const Clock::duration offset = std::clamp(offset_.value_or(least), least, enqueued_.end - *queued);
        offset_ = offset;
        return Interval{*start + offset, *end + offset};
    }

private:
    [[nodiscard]] std::optional<Clock::time_point> time_of(cl_profiling_info moment) const {
        cl_ulong nanoseconds = 0;
        if (event_.getProfilingInfo(moment, &nanoseconds) != CL_SUCCESS || nanoseconds == 0) return std::nullopt;
        return Clock::time_point(std::chrono::nanoseconds(nanoseconds));
    }

    cl::Event event_;
    Interval enqueued_;
    bool is_marker_;
    Offset& offset_;
};

} // namespace ceria::detail
