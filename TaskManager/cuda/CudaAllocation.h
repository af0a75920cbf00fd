#pragma once

#include "cuda/Context.h"

#include <cstddef>

namespace ceria::detail {

/// A small piece of a card's memory, outside the arenas. The context must be current when it is made.
class CudaAllocation {
public:
    CudaAllocation(const Context& context, std::size_t bytes) : context_(context) {
        CERIA_CU(cuMemAlloc, &address_, bytes);
    }
    CudaAllocation(const CudaAllocation&) = delete;
    CudaAllocation& operator=(const CudaAllocation&) = delete;
    ~CudaAllocation() {
        const Context::Scope scope(context_);
        cu().cuMemFree(address_);
    }

    [[nodiscard]] CUdeviceptr address() const { return address_; }

private:
    const Context& context_;
    CUdeviceptr address_ = 0;
};

} // namespace ceria::detail
