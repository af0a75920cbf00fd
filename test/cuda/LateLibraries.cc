// A failure to load NVRTC for a cause that passes is not remembered. It needs a process that has not loaded it yet.

#include "cuda/CudaBackend.h"

#include <ceria/Error.h>

#include <sys/resource.h>

#include <cstdio>
#include <exception>

int main() try {
    using namespace ceria::detail;
    const KernelSource source = read_kernel_text("__global__ void clear(int* value) { *value = 0; }", "", {});
    constexpr int architecture = 80;

    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit no_files{0, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &no_files);
    try {
        compile_cuda(source, architecture);
        std::puts("NVRTC was loaded with no file descriptor to spare");
        return 1;
    } catch (const ceria::BuildError&) {
        setrlimit(RLIMIT_NOFILE, &usual);
    }
    return compile_cuda(source, architecture).kernels.size() == 1 ? 0 : 1;
} catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
}
