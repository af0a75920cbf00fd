// A bitonic sorting network, in the form where every exchange puts the smaller value at the lower index. The values
// past the end can then count as infinite and never move, so any count is sorted in place.
//
// Level b of the network orders the pairs whose indices differ in bit b. Two sorted runs of 2^b values are merged by
// a mirrored level b, whose pairs differ in all the lower bits too, and then the levels from b - 1 down to 0.
//
// A work item holds 16 values in registers, and takes them through four levels for one trip to memory. Each kernel
// has the params: the count, the first level, and whether that is mirrored. TILE_BITS comes from the host's options.

#define HELD 16
#define TILE (1 << TILE_BITS)
#define GROUP_ITEMS (TILE / HELD)

// A gap after every 16 values spreads a warp's accesses over the banks of local memory.
#define SPREAD(index) ((index) + (index) / HELD)

// The index of an item's held value `j`, where the levels are `low + top` down to `low`.
uint index_of(uint item, uint j, int low, int top, bool mirrored) {
    const uint below = mirrored && (j >> top & 1) ? ~item : item;
    return ((item >> low) * HELD + j) << low | (below & ((1u << low) - 1));
}

void order(int* a, int* b) {
    const int least = min(*a, *b);
    *b = max(*a, *b);
    *a = least;
}

// Runs the levels from `top`, at most 3, down to 0. Once unrolled, every index is a constant.
__attribute__((always_inline)) void exchange(int* held, int top, bool mirrored) {
#pragma unroll
    for (int level = 3; level >= 0; --level) {
        const int bit = 1 << level;
        if (level == top && mirrored) {
#pragma unroll
            for (int j = 0; j < HELD; ++j) {
                if (!(j & bit)) order(&held[j], &held[j ^ (2 * bit - 1)]);
            }
        } else if (level <= top) {
#pragma unroll
            for (int j = 0; j < HELD; ++j) {
                if (!(j & bit)) order(&held[j], &held[j ^ bit]);
            }
        }
    }
}

// Runs the levels from `level` down to 0 on a group's tile.
void merge(local int* tile, int level, bool mirrored) {
    const uint item = get_local_id(0);
    for (; level >= 0; level -= 4, mirrored = false) {
        const int low = max(level - 3, 0);
        const int top = level - low;
        int held[HELD];
#pragma unroll
        for (uint j = 0; j < HELD; ++j) held[j] = tile[SPREAD(index_of(item, j, low, top, mirrored))];
        exchange(held, top, mirrored);
#pragma unroll
        for (uint j = 0; j < HELD; ++j) tile[SPREAD(index_of(item, j, low, top, mirrored))] = held[j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

void load_tile(local int* tile, global const int* values, uint count) {
    const uint first = get_group_id(0) * TILE;
#pragma unroll
    for (uint j = 0; j < HELD; ++j) {
        const uint i = j * GROUP_ITEMS + get_local_id(0);
        tile[SPREAD(i)] = first + i < count ? values[first + i] : INT_MAX;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

void store_tile(local const int* tile, global int* values, uint count) {
    const uint first = get_group_id(0) * TILE;
#pragma unroll
    for (uint j = 0; j < HELD; ++j) {
        const uint i = j * GROUP_ITEMS + get_local_id(0);
        if (first + i < count) values[first + i] = tile[SPREAD(i)];
    }
}

// Sorts each tile in local memory.
kernel void sort_tiles(global const long* params, global int* values) {
    local int tile[SPREAD(TILE)];
    load_tile(tile, values, params[0]);
    for (int level = 0; level < TILE_BITS; ++level) merge(tile, level, true);
    store_tile(tile, values, params[0]);
}

// Runs four levels in global memory.
kernel void merge_across(global const long* params, global int* values) {
    const uint count = params[0];
    const int low = params[1] - 3;
    const bool mirrored = params[2];
    const uint item = get_global_id(0);
    int held[HELD];
#pragma unroll
    for (uint j = 0; j < HELD; ++j) {
        const uint i = index_of(item, j, low, 3, mirrored);
        held[j] = i < count ? values[i] : INT_MAX;
    }
    exchange(held, 3, mirrored);
#pragma unroll
    for (uint j = 0; j < HELD; ++j) {
        const uint i = index_of(item, j, low, 3, mirrored);
        if (i < count) values[i] = held[j];
    }
}

// Runs a merge's last levels, whose pairs lie within a tile, in local memory.
kernel void merge_tiles(global const long* params, global int* values) {
    local int tile[SPREAD(TILE)];
    load_tile(tile, values, params[0]);
    merge(tile, params[1], false);
    store_tile(tile, values, params[0]);
}
