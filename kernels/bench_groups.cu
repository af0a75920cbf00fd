// The kernels of bench_groups.cl, which describes them, for CUDA.

#define TILE 16
#define GROUP 128

__global__ void relax(unsigned sweeps, unsigned* output, const unsigned* left, const unsigned* above) {
    __shared__ unsigned cells[TILE + 1][TILE + 1];
    const unsigned x = threadIdx.x;
    const unsigned y = threadIdx.y;
    if (x == 0) cells[y + 1][0] = left[y * TILE + TILE - 1];
    if (y == 0) cells[0][x + 1] = above[(TILE - 1) * TILE + x];
    unsigned value = output[y * TILE + x];
    for (unsigned sweep = 0; sweep < sweeps; ++sweep) {
        cells[y + 1][x + 1] = value;
        __syncthreads();
        value = 5u * value + 3u * cells[y + 1][x] + cells[y][x + 1];
        value ^= value >> 15;
        __syncthreads();
    }
    output[y * TILE + x] = value;
}

__global__ void spread(unsigned rounds, unsigned* output, const unsigned* left, const unsigned* right) {
    __shared__ unsigned sums[GROUP];
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned own = threadIdx.x;
    unsigned value = output[i] + left[i] + 3u * right[i];
    for (unsigned turn = 0; turn < rounds; ++turn) {
        sums[own] = value;
        __syncthreads();
        for (unsigned stride = GROUP / 2; stride != 0; stride /= 2) {
            if (own < stride) sums[own] += sums[own + stride];
            __syncthreads();
        }
        value = 5u * (value ^ value >> 15) + sums[0];
        __syncthreads();
    }
    output[i] = value;
}

__global__ void multiply(unsigned side, unsigned* output, const unsigned* left, const unsigned* right) {
    __shared__ unsigned left_tile[TILE][TILE];
    __shared__ unsigned right_tile[TILE][TILE];
    const unsigned x = threadIdx.x;
    const unsigned y = threadIdx.y;
    const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned sum = 0;
    for (unsigned first = 0; first < side; first += TILE) {
        left_tile[y][x] = left[row * side + first + x];
        right_tile[y][x] = right[(first + y) * side + column];
        __syncthreads();
        for (unsigned k = 0; k < TILE; ++k) sum += left_tile[y][k] * right_tile[k][x];
        __syncthreads();
    }
    output[row * side + column] += sum;
}
