#include "Kernels.h"

namespace stream_test {

namespace {

constexpr unsigned block = 256;

__global__ void affine(unsigned factor, unsigned addend, unsigned* x, std::size_t count) {
    const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) x[i] = x[i] * factor + addend;
}

} // namespace

void launch_affine(CUstream_st* stream, unsigned factor, unsigned addend, unsigned* x, std::size_t count) {
    affine<<<static_cast<unsigned>((count + block - 1) / block), block, 0, stream>>>(factor, addend, x, count);
}

void affine_on(const ceria::CudaStream& worker, unsigned factor, unsigned addend, ceria::CudaRange<unsigned> x) {
    launch_affine(worker.stream, factor, addend, x.data, x.size());
}

} // namespace stream_test
