#pragma once

#include "gpu/Interop.h"
#include "opencl/OpenCl.h"
#include "opencl/OpenClMemory.h"
#include "opencl/OpenClQueues.h"

namespace ceria::detail {

/// Works with the program's queues and buffers in a device's context. `Interop` has the contracts.
class OpenClInterop final : public Interop {
public:
    /// `context` may be empty until the device is open.
    OpenClInterop(const cl::Context& context, const cl::Device& device, OpenClQueues& queues, OpenClMemory& memory)
        : context_(context), device_(device), queues_(queues), memory_(memory) {}

    [[nodiscard]] bool has(const ProgramQueue& queue) const override;
    void check_queue(const ProgramQueue& queue) const override;

    Attached attach(std::uint32_t arena, DeviceSpot memory, std::uint64_t bytes, bool is_const) override;
    [[nodiscard]] DeviceSpot locate(DeviceAddress address) const override {
        return {memory_.arena(address), address.offset()};
    }

    void follow(const ProgramQueue& queue) override;
    void lead(const ProgramQueue& queue) override;
    void await_program() override;

private:
    const cl::Context& context_;
    const cl::Device& device_;
    OpenClQueues& queues_;
    OpenClMemory& memory_;
};

} // namespace ceria::detail
