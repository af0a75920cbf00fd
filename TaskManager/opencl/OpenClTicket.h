#pragma once

#include "gpu/Device.h"
#include "opencl/OpenCl.h"
#include "opencl/SignalGuard.h"

#include <memory>
#include <optional>
#include <utility>

namespace ceria::detail {

/// Guards the signals while the driver may be compiling a kernel. The tickets that follow the launch share it, and the
/// first of them that shows the compiling to be over empties it.
using CompileGuard = std::shared_ptr<std::optional<SignalGuard>>;

class OpenClTicket final : public Ticket {
public:
    /// `shows_start` is whether the driver reports when this command starts to run.
    explicit OpenClTicket(cl::Event event, bool shows_start = false, CompileGuard compiling = nullptr)
        : event_(std::move(event)), shows_start_(shows_start), compiling_(std::move(compiling)) {}

    bool has_begun() override {
        if (!shows_start_) return true;
        if (status() > CL_RUNNING) return false;
        if (compiling_) compiling_->reset();
        return true;
    }

    bool has_ended() override { return has_waited_ || status() <= CL_COMPLETE; }

    void wait() override {
        if (has_waited_) return;
        // Having polled is not enough: only a wait makes the command's writes visible.
        const cl_int waited = event_.wait();
        if (compiling_) compiling_->reset();
        if (waited == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) check(status(), "a kernel or a copy");
        check(waited, "clWaitForEvents");
        has_waited_ = true;
    }

    [[nodiscard]] const cl::Event& event() const { return event_; }

private:
    [[nodiscard]] cl_int status() const {
        cl_int status = CL_COMPLETE;
        check(event_.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &status), "clGetEventInfo");
        return status;
    }

    cl::Event event_;
    bool shows_start_;
    CompileGuard compiling_;
    bool has_waited_ = false;
};

} // namespace ceria::detail
