#include "cuda/CudaArenas.h"

#include "memory/Arenas.h"
#include "support/Bytes.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

CudaArenas::~CudaArenas() {
    if (!context_.is_open()) return;
    const Context::Scope scope(context_);
    arenas_.clear();
}

void CudaArenas::resize(std::uint32_t arena, std::uint64_t bytes, std::uint64_t card_bytes, bool may_export) {
    const Context::Scope scope(context_);
    if (std::exchange(arenas_[arena], nullptr) && arena >= Arenas::first_arena) has_freed_arena_ = true;
    if (bytes == 0) return;
    auto memory = std::make_unique<CudaMemory>(context_.card(), bytes, may_export);
    // Check that some memory is still free: the driver needs it for kernels and their stacks, and cannot recover
    // when it has none.
    if (arena > Arenas::first_arena)
        const CudaMemory spare(context_.card(), std::min(card_bytes / 32, 256 * MiB), false);
    bases_[arena] = memory->address();
    arenas_[arena] = std::move(memory);
}

void CudaArenas::replace(std::uint32_t arena, std::uint64_t bytes) {
    const Context::Scope scope(context_);
    arenas_[arena] = std::make_unique<CudaMemory>(context_.card(), bytes, true);
    bases_[arena] = arenas_[arena]->address();
}

void CudaArenas::attach(std::uint32_t arena, CUdeviceptr base) {
    if (const CUdeviceptr former = std::exchange(bases_[arena], base); former != 0 && former != base)
        has_freed_arena_ = true;
}

} // namespace ceria::detail
