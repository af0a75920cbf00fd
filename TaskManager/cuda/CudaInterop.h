#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaQueues.h"
#include "gpu/Interop.h"

namespace ceria::detail {

/// Works with the program's streams and memory in a card's primary context. `Interop` has the contracts.
class CudaInterop final : public Interop {
public:
    CudaInterop(const Context& context, CudaQueues& queues, CudaArenas& arenas)
        : context_(context), queues_(queues), arenas_(arenas) {}
    CudaInterop(const CudaInterop&) = delete;
    CudaInterop& operator=(const CudaInterop&) = delete;
    /// The program's streams may still be using arenas, which go next.
    ~CudaInterop() override { CudaInterop::await_program(); }

    [[nodiscard]] std::optional<int> card() const override { return context_.card(); }
    [[nodiscard]] bool has(const ProgramQueue& queue) const override;
    void check_queue(const ProgramQueue& queue) const override;

    Attached attach(std::uint32_t arena, DeviceSpot memory, std::uint64_t bytes, bool is_const) override;
    [[nodiscard]] DeviceSpot locate(DeviceAddress address) const override;

    void follow(const ProgramQueue& queue) override;
    void lead(const ProgramQueue& queue) override;
    void await_program() override;

private:
    const Context& context_;
    CudaQueues& queues_;
    CudaArenas& arenas_;
};

} // namespace ceria::detail
