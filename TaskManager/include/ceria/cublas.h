#pragma once

// cuBLAS and the CUDA runtime in native functions. A program that includes this links those two itself.

#include <ceria/Error.h>
#include <ceria/cuda.h>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>

namespace ceria {

/// Throws `DeviceError`, or `OutOfMemory`, with the names of the call and the status, unless that is `cudaSuccess`.
inline void check_cuda(cudaError_t status, const char* call) {
    if (status == cudaSuccess) return;
    // The runtime keeps the status, and the next task's `cudaGetLastError` would take it for its own.
    static_cast<void>(cudaGetLastError());
    const std::string message = std::string(call) + " failed with " + cudaGetErrorName(status);
    if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
    throw DeviceError(message);
}

/// As `check_cuda`, for a status of cuBLAS.
inline void check_cublas(cublasStatus_t status, const char* call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string message = std::string(call) + " failed with " + cublasGetStatusName(status);
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
    throw DeviceError(message);
}

namespace detail {

struct CublasHandle {
    struct Destroy {
        void operator()(cublasHandle_t made) const { cublasDestroy(made); }
        void operator()(void* memory) const { cudaFree(memory); }
    };

    /// The most that NVIDIA recommends for any card.
    static constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

    explicit CublasHandle(const CudaStream& worker) {
        cublasHandle_t made = nullptr;
        check_cublas(cublasCreate(&made), "cublasCreate");
        handle.reset(made);
        check_cublas(cublasSetStream(made, worker.stream), "cublasSetStream");
        if (!worker.may_be_captured) return;
        void* memory = nullptr;
        check_cuda(cudaMalloc(&memory, workspace_bytes), "cudaMalloc");
        workspace.reset(memory);
        check_cublas(cublasSetWorkspace(made, memory, workspace_bytes), "cublasSetWorkspace");
    }

    std::unique_ptr<void, Destroy> workspace;
    std::unique_ptr<std::remove_pointer_t<cublasHandle_t>, Destroy> handle;
};

} // namespace detail

/// The worker's cuBLAS handle, bound to its stream. The first call makes it, and it lasts as long as the manager.
inline cublasHandle_t cublas(const CudaStream& worker) {
    return worker.own<detail::CublasHandle>().handle.get();
}

} // namespace ceria
