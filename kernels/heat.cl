// A strip of a plate, as `count` cells in row-major order. A negative cell is held at minus its value, and the plate's
// edges are all held. Each work-group takes GROUP_CELLS cells with GROUP_ITEMS work items.

#define ITEM_CELLS (GROUP_CELLS / GROUP_ITEMS)

uint cell_index(uint turn) {
    return (uint)get_group_id(0) * GROUP_CELLS + turn * GROUP_ITEMS + (uint)get_local_id(0);
}

// `before` has one more row above the strip and one more below. The sum's order is fixed and the product is exact, so
// every device gives the same bits.
kernel void heat_step(global const float* restrict before, global float* restrict after, uint width, uint count) {
#pragma unroll
    for (uint turn = 0; turn < ITEM_CELLS; ++turn) {
        const uint i = cell_index(turn);
        if (i < count) {
            global const float* cell = before + width + i;
            const float around = (fabs(cell[-1]) + fabs(cell[1])) + (fabs(*(cell - width)) + fabs(cell[width]));
            after[i] = *cell < 0 ? *cell : 0.25f * around;
        }
    }
}

// Raises `largest` to the largest difference of two cells. Floats that are not negative order as their bits do.
kernel void heat_change(global const float* before, global const float* after, uint count, global float* largest) {
    local int in_group;
    if (get_local_id(0) == 0) in_group = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    float change = 0;
    for (uint turn = 0; turn < ITEM_CELLS; ++turn) {
        const uint i = cell_index(turn);
        if (i < count) change = fmax(change, fabs(after[i] - before[i]));
    }
    if (change > 0) atomic_max(&in_group, as_int(change));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0 && in_group > 0) atomic_max((global int*)largest, in_group);
}
