#include "cuda/Card.h"

#include "Process.h"

#include <fmt/core.h>
#include <nvrtc.h>

#include <string>
#include <vector>

namespace bench {
namespace {

using ceria::check_cuda;

/// For the driver and NVRTC, whose success is 0.
void check(int status, const char* call) {
    if (status != 0) throw std::runtime_error(fmt::format("{} failed with status {}", call, status));
}

/// A file as machine code for that card, with its kernels under their plain names.
std::string compile(int device, const std::string& file, const std::string& option) {
    cudaDeviceProp card{};
    check_cuda(cudaGetDeviceProperties(&card, device), "cudaGetDeviceProperties");
    const std::string architecture = fmt::format("-arch=sm_{}{}", card.major, card.minor);
    std::vector options{architecture.c_str()};
    if (!option.empty()) options.push_back(option.c_str());
    const std::string text = "extern \"C\" {\n" + kernel_text(file) + "\n}";

    nvrtcProgram made = nullptr;
    check(nvrtcCreateProgram(&made, text.c_str(), file.c_str(), 0, nullptr, nullptr), "nvrtcCreateProgram");
    const Owned<nvrtcProgram, nvrtcResult> program(made, [](nvrtcProgram old) { return nvrtcDestroyProgram(&old); });
    check(nvrtcCompileProgram(made, static_cast<int>(options.size()), options.data()), "nvrtcCompileProgram");
    std::size_t size = 0;
    check(nvrtcGetCUBINSize(made, &size), "nvrtcGetCUBINSize");
    std::string code(size, '\0');
    check(nvrtcGetCUBIN(made, code.data()), "nvrtcGetCUBIN");
    return code;
}

} // namespace

Card::Card(ceria::TaskManager& manager) {
    manager.on_each_worker(ceria::gpu(0), [&](const ceria::CudaStream& worker) { device_ = worker.device; });
    select();
    stream_ = make_stream();
}

Owned<cudaStream_t> Card::make_stream() {
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    return {stream, cudaStreamDestroy};
}

CUmodule Card::load(const std::string& file, const std::string& option) const {
    if (const auto found = modules_.find({file, option}); found != modules_.end()) return found->second.get();
    const std::string code = compile(device_, file, option);
    CUmodule module = nullptr;
    check(driver_.function<decltype(cuModuleLoadData)>("cuModuleLoadData")(&module, code.data()), "cuModuleLoadData");
    modules_.try_emplace({file, option}, module, driver_.function<decltype(cuModuleUnload)>("cuModuleUnload"));
    return module;
}

CUfunction Card::kernel(const char* name, const std::string& file, const std::string& option) const {
    CUfunction kernel = nullptr;
    check(driver_.function<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&kernel, load(file, option), name),
          "cuModuleGetFunction");
    return kernel;
}

void Card::launch_on(cudaStream_t stream, CUfunction kernel, dim3 grid, dim3 block, void** arguments) const {
    check(launch_(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, stream, arguments, nullptr),
          "cuLaunchKernel");
}

cudaGraphNode_t Card::add_node(cudaGraph_t graph, std::span<const cudaGraphNode_t> after, CUfunction kernel, dim3 grid,
                               dim3 block, void** arguments) const {
    CUDA_KERNEL_NODE_PARAMS launch{};
    launch.func = kernel;
    launch.gridDimX = grid.x;
    launch.gridDimY = grid.y;
    launch.gridDimZ = grid.z;
    launch.blockDimX = block.x;
    launch.blockDimY = block.y;
    launch.blockDimZ = block.z;
    launch.kernelParams = arguments;
    // The header maps the plain name to this version.
    const auto add = driver_.function<decltype(cuGraphAddKernelNode)>("cuGraphAddKernelNode_v2");
    cudaGraphNode_t node = nullptr;
    check(add(&node, graph, after.data(), after.size(), &launch), "cuGraphAddKernelNode");
    return node;
}

void Card::copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) const {
    check_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream()), "cudaMemcpyAsync");
}

void* Card::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
    void* pointer = nullptr;
    check_cuda(cudaMallocHost(&pointer, bytes), "cudaMallocHost");
    return pointer;
}

void Card::do_deallocate(void* pointer, std::size_t /*bytes*/, std::size_t /*alignment*/) {
    cudaFreeHost(pointer);
}

} // namespace bench
