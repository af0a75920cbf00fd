// Kernels of the benchmarks' job graphs whose items work together, through local memory and barriers. Their serial
// twins are in problems/Jobs.cc.

#define TILE 16
#define GROUP 128

// One work-group of TILE by TILE, which sweeps over one tile. A sweep mixes each cell with those to its left and above
// it. Beyond the tile's edges are the last column of `left` and the last row of `above`.
kernel void relax(uint sweeps, global uint* output, global const uint* left, global const uint* above) {
    local uint cells[TILE + 1][TILE + 1];
    const uint x = get_local_id(0);
    const uint y = get_local_id(1);
    if (x == 0) cells[y + 1][0] = left[y * TILE + TILE - 1];
    if (y == 0) cells[0][x + 1] = above[(TILE - 1) * TILE + x];
    uint value = output[y * TILE + x];
    for (uint sweep = 0; sweep < sweeps; ++sweep) {
        cells[y + 1][x + 1] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = 5u * value + 3u * cells[y + 1][x] + cells[y][x + 1];
        value ^= value >> 15;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    output[y * TILE + x] = value;
}

// Work-groups of GROUP items. In each round a group adds up its values, and mixes the total into each of them.
kernel void spread(uint rounds, global uint* output, global const uint* left, global const uint* right) {
    local uint sums[GROUP];
    const uint i = get_global_id(0);
    const uint own = get_local_id(0);
    uint value = output[i] + left[i] + 3u * right[i];
    for (uint turn = 0; turn < rounds; ++turn) {
        sums[own] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint stride = GROUP / 2; stride != 0; stride /= 2) {
            if (own < stride) sums[own] += sums[own + stride];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        value = 5u * (value ^ value >> 15) + sums[0];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    output[i] = value;
}

// Adds the product of two square matrices to a third. Work-groups are TILE by TILE, and `side` is a multiple of TILE.
kernel void multiply(uint side, global uint* output, global const uint* left, global const uint* right) {
    local uint left_tile[TILE][TILE];
    local uint right_tile[TILE][TILE];
    const uint x = get_local_id(0);
    const uint y = get_local_id(1);
    const uint column = get_global_id(0);
    const uint row = get_global_id(1);
    uint sum = 0;
    for (uint first = 0; first < side; first += TILE) {
        left_tile[y][x] = left[row * side + first + x];
        right_tile[y][x] = right[(first + y) * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; ++k) sum += left_tile[y][k] * right_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    output[row * side + column] += sum;
}
