// DriverOnly.cc has this as PTX. It has no host code, so that building Ceria needs no host compiler that nvcc accepts.

template <class T>
__global__ void add(T amount, T* x) {
    x[blockIdx.x * blockDim.x + threadIdx.x] += SCALE * amount;
}
template __global__ void add<int>(int, int*);

__global__ void count(const int* x, int* total) {
    atomicAdd(total, x[blockIdx.x * blockDim.x + threadIdx.x]);
}
