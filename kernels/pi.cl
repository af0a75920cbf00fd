// Counts the random points of the unit square that lie in the quarter circle.
//
// Points 2n and 2n + 1 are the four words that Philox makes of the counter n, so a point depends on nothing but the
// seed and its number. Each work-group of GROUP_ITEMS items takes GROUP_PAIRS counters. Both macros come from the
// host's options.

#include <Random123/philox.h>

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

// In integers, so that no device rounds it in its own way. An odd coordinate is the centre of a cell.
bool inside(uint x, uint y) {
    x |= 1;
    y |= 1;
    return (ulong)x * x <= ~((ulong)y * y);
}

// Takes the `count` points from number `first` on.
kernel void count_hits(ulong seed, ulong first, uint count, global ulong* hits) {
    local uint group_hits;
    if (get_local_id(0) == 0) group_hits = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    const philox4x32_key_t key = {{(uint)seed, (uint)(seed >> 32)}};
    const uint odd = first & 1;
    const uint group = get_group_id(0);
    const uint end = min((group + 1) * GROUP_PAIRS, (odd + count + 1) / 2);
    uint mine = 0;
    for (uint pair = group * GROUP_PAIRS + get_local_id(0); pair < end; pair += GROUP_ITEMS) {
        const ulong number = first / 2 + pair;
        const philox4x32_ctr_t counter = {{(uint)number, (uint)(number >> 32), 0, 0}};
        const philox4x32_ctr_t words = philox4x32(counter, key);
        const uint point = 2 * pair - odd; // The one before `first` wraps round, and so is left out.
        mine += (point < count) & inside(words.v[0], words.v[1]);
        mine += (point + 1 < count) & inside(words.v[2], words.v[3]);
    }

    atomic_add(&group_hits, mine);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atom_add(hits, (ulong)group_hits);
}
