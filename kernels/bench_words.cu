// The kernels of bench_words.cl, which describes them, for CUDA.

#ifndef VARIANT
#define VARIANT 0
#endif

__global__ void blend(unsigned count, unsigned* output, const unsigned* left, const unsigned* right) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) output[i] = (2u * VARIANT + 3u) * output[i] + left[i] + right[i];
}

__global__ void iterate(unsigned steps, unsigned* output, const unsigned* left, const unsigned* right) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned value = output[i] + left[i] + right[i];
    for (unsigned step = 0; step < steps; ++step) value = value * (2u * value + 1u) + (2u * VARIANT + 1u);
    output[i] = value;
}

__global__ void restore(unsigned count, unsigned* output, const unsigned* start) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) output[i] = start[i];
}
