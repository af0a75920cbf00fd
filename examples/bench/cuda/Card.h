#pragma once

#include "Library.h"
#include "problems/Arrays.h"

#include <ceria/TaskManager.h>
#include <ceria/cublas.h>
#include <cuda.h>

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

namespace bench {

/// One of CUDA's handles, with the function that frees it.
template <class Handle, class Status = cudaError_t>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

/// A manager's first device, used on this thread with plain CUDA: one stream, and the kernels of the benchmarks. As a
/// memory resource it gives pinned host memory.
///
/// Launches go straight to the driver, which is the shortest way.
class Card final : public std::pmr::memory_resource {
public:
    explicit Card(ceria::TaskManager& manager);

    /// Makes it the calling thread's card too.
    void select() const { ceria::check_cuda(cudaSetDevice(device_), "cudaSetDevice"); }
    [[nodiscard]] static Owned<cudaStream_t> make_stream();
    [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
    /// A file beside the program is compiled when it is first named with that option.
    [[nodiscard]] CUfunction kernel(const char* name, const std::string& file = "bench.cu",
                                    const std::string& option = {}) const;

    template <class... Arguments>
    void launch(CUfunction kernel, std::size_t items, Arguments... arguments) const {
        std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
        launch_on(stream(), kernel, static_cast<unsigned>(items / local_items), local_items, pointers.data());
    }
    void launch_on(cudaStream_t stream, CUfunction kernel, dim3 grid, dim3 block, void** arguments) const;
    /// Adds such a launch to a graph, to follow the nodes `after`.
    cudaGraphNode_t add_node(cudaGraph_t graph, std::span<const cudaGraphNode_t> after, CUfunction kernel, dim3 grid,
                             dim3 block, void** arguments) const;

    template <class T>
    void upload(T* to, std::span<T> from) const {
        copy(to, from.data(), from.size_bytes(), cudaMemcpyHostToDevice);
    }
    template <class T>
    void download(std::span<T> to, const T* from) const {
        copy(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost);
    }
    void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) const;
    void wait() const { ceria::check_cuda(cudaStreamSynchronize(stream()), "cudaStreamSynchronize"); }

private:
    [[nodiscard]] CUmodule load(const std::string& file, const std::string& option) const;

    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    Library driver_{"libcuda.so.1"};
    decltype(cuLaunchKernel)* launch_ = driver_.function<decltype(cuLaunchKernel)>("cuLaunchKernel");
    Owned<cudaStream_t> stream_{nullptr, cudaStreamDestroy};
    int device_ = 0;
    /// By file and option.
    mutable std::map<std::pair<std::string, std::string>, Owned<CUmodule, CUresult>> modules_;
};

} // namespace bench
