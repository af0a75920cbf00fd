#pragma once

// NVIDIA's libraries, loaded when first needed so that Ceria itself loads on a machine that has none.

#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <filesystem>
#include <string>
#include <vector>

// Only the second version tells a card's MIG parts apart, and cuda.h chooses that one from CUDA 13 on.
#ifndef cuDeviceGetUuid
#define cuDeviceGetUuid cuDeviceGetUuid_v2
#endif

// cuda.h defines many of these names as macros for their latest versions, which are then the ones loaded.
// clang-format off
#define CERIA_DRIVER_CALLS(X)                                                                                          \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName)                                                                  \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetUuid) X(cuDeviceTotalMem)                       \
    X(cuDeviceGetAttribute) X(cuDeviceCanAccessPeer)                                                                   \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent)                    \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent)                                   \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) X(cuEventElapsedTime)    \
    X(cuMemGetAllocationGranularity) X(cuMemCreate) X(cuMemRelease) X(cuMemAddressReserve) X(cuMemAddressFree)         \
    X(cuMemMap) X(cuMemUnmap) X(cuMemSetAccess) X(cuMemExportToShareableHandle)                                        \
    X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemHostRegister) X(cuMemHostUnregister)                                     \
    X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) X(cuMemcpy2DAsync)                                  \
    X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) X(cuMemsetD2D32Async)                                   \
    X(cuModuleLoadData) X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction)                                 \
    X(cuModuleGetGlobal) X(cuMemAlloc) X(cuMemFree) X(cuArray3DCreate) X(cuArrayDestroy) X(cuMemcpy3DAsync)            \
    X(cuTexObjectCreate) X(cuTexObjectDestroy) X(cuSurfObjectCreate) X(cuSurfObjectDestroy)                            \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute)                                                                        \
    X(cuLaunchKernel) X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphAddKernelNode) X(cuGraphInstantiateWithFlags)        \
    X(cuGraphAddEmptyNode) X(cuGraphAddDependencies) X(cuGraphLaunch) X(cuGraphExecDestroy)                            \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphAddChildGraphNode)                                          \
    X(cuGraphGetNodes) X(cuGraphNodeGetType) X(cuGraphMemcpyNodeGetParams)                                             \
    X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuStreamGetCtx) X(cuStreamIsCapturing) X(cuPointerGetAttributes)            \
    CERIA_CONTEXT_WAIT(X)

#if CUDA_VERSION >= 13000
#define CERIA_CONTEXT_WAIT(X) X(cuCtxRecordEvent)
#else
#define CERIA_CONTEXT_WAIT(X) X(cuCtxSynchronize)
#endif

// A graph can hold a loop from this version on. An older driver of the same major version still does all else.
#define CERIA_FIRST_CUDA_WITH_LOOPS 12040
#if CUDA_VERSION >= CERIA_FIRST_CUDA_WITH_LOOPS
#define CERIA_LOOP_CALLS(X) X(cuGraphConditionalHandleCreate) X(cuGraphAddNode_v2)
#else
#define CERIA_LOOP_CALLS(X)
#endif

#define CERIA_NVRTC_CALLS(X)                                                                                           \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)                      \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram)                                                \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetPTXSize) X(nvrtcGetPTX)

#define CERIA_LINKER_CALLS(X)                                                                                          \
    X(nvJitLinkCreate) X(nvJitLinkDestroy) X(nvJitLinkAddData) X(nvJitLinkComplete)                                    \
    X(nvJitLinkGetErrorLogSize) X(nvJitLinkGetErrorLog) X(nvJitLinkGetLinkedCubinSize) X(nvJitLinkGetLinkedCubin)
// clang-format on

#define CERIA_POINTER_TO(name) decltype(&::name) name = nullptr; // NOLINT(bugprone-macro-parentheses)

namespace ceria::detail {

struct CudaDriver {
    CERIA_DRIVER_CALLS(CERIA_POINTER_TO)
    CERIA_LOOP_CALLS(CERIA_POINTER_TO)
    bool has_loops = false; ///< Without them those calls are null.
    std::string problem;    ///< Why it cannot be used. Empty once it is loaded and initialised.
};

/// NVRTC, and nvJitLink, which assembles PTX with no card.
struct CudaToolkit {
    CERIA_NVRTC_CALLS(CERIA_POINTER_TO)
    CERIA_LINKER_CALLS(CERIA_POINTER_TO)
    std::string problem;
    std::string version;
    std::vector<int> architectures;
    std::vector<std::filesystem::path> include_folders;
    std::filesystem::path nvcc; ///< Where it would be.
};

// Each is loaded once and never unloaded, since its threads and its work at exit outlive any manager. If the result
// has a `problem`, the next call tries again.
const CudaDriver& cu();
const CudaToolkit& toolkit();

/// Throws `OutOfMemory` for a failed allocation and `DeviceError` for anything else, naming the call and the status.
[[noreturn]] void throw_result(CUresult result, const char* call);

inline void check(CUresult result, const char* call) {
    if (result != CUDA_SUCCESS) throw_result(result, call);
}

} // namespace ceria::detail

/// Calls the driver, and throws if that fails.
#define CERIA_CU(name, ...) check(cu().name(__VA_ARGS__), #name)
