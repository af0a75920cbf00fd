// The kernel of bench_images.cl.

__global__ void shift(cudaTextureObject_t from, cudaSurfaceObject_t to) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    const uint4 pixel = tex2D<uint4>(from, (x + 1) % (gridDim.x * blockDim.x), (y + 1) % (gridDim.y * blockDim.y));
    surf2Dwrite(make_uint4(pixel.x + 1, pixel.y + 1, pixel.z + 1, pixel.w + 1), to, x * sizeof(uint4), y);
}
