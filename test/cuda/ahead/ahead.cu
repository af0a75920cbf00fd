// A file with host code, which DriverOnly.cc has as PTX.

#include <vector>

template <class T>
__global__ void add(T amount, T* x) {
    x[blockIdx.x * blockDim.x + threadIdx.x] += SCALE * amount;
}

__global__ void count(const int* x, int* total) {
    atomicAdd(total, x[blockIdx.x * blockDim.x + threadIdx.x]);
}

void add_on_card(std::vector<int*>& arrays) {
    for (int* x : arrays) add<<<1, 32>>>(1, x);
}
