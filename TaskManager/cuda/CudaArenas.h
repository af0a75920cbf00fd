#pragma once

#include "cuda/Context.h"
#include "cuda/CudaMemory.h"
#include "memory/Copy.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace ceria::detail {

/// The memory of a card's arenas. `Device` and `Exporter` have the contracts.
class CudaArenas {
public:
    explicit CudaArenas(const Context& context) : context_(context) {}
    CudaArenas(const CudaArenas&) = delete;
    CudaArenas& operator=(const CudaArenas&) = delete;
    ~CudaArenas();

    /// `card_bytes` is all the memory that the card has.
    void resize(std::uint32_t arena, std::uint64_t bytes, std::uint64_t card_bytes, bool may_export);
    void replace(std::uint32_t arena, std::uint64_t bytes);
    /// Has a foreign arena start at that address.
    void attach(std::uint32_t arena, CUdeviceptr base);

    /// The arena must have memory.
    [[nodiscard]] CudaMemory& memory(std::uint32_t arena) const { return *arenas_[arena]; }
    [[nodiscard]] CUdeviceptr pointer(DeviceAddress address) const {
        return address.arena() == 0 ? 0 : bases_[address.arena()] + address.offset();
    }
    /// Set whenever an arena for tasks' ranges is freed. Whoever keeps addresses in those clears it, and drops them.
    std::atomic<bool>& has_freed_arena() { return has_freed_arena_; }

private:
    const Context& context_;
    // Never resized, since threads share them.
    std::vector<std::unique_ptr<CudaMemory>> arenas_{DeviceAddress::first_foreign_arena};
    std::vector<CUdeviceptr> bases_ = std::vector<CUdeviceptr>(DeviceAddress::most_arenas);
    std::atomic<bool> has_freed_arena_{false};
};

} // namespace ceria::detail
