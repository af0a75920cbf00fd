// The kernels of bench.cl that the CUDA workloads run.

__device__ unsigned next(unsigned value, unsigned increment) {
    return value * 1664525u + increment;
}

__global__ void advance(unsigned* data, unsigned increment) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = next(data[i], increment);
}

__global__ void transform(const unsigned* input, unsigned* output) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    output[i] = next(input[i], 1);
}

__global__ void blend3(unsigned count, unsigned* output, const unsigned* left, const unsigned* right) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) output[i] = 3u * output[i] + left[i] + right[i];
}

__global__ void blend5(unsigned count, unsigned* output, const unsigned* left, const unsigned* right) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) output[i] = 5u * output[i] + left[i] + right[i];
}
