// Kernels of the benchmarks' job graphs whose items each work on one word. Each value of VARIANT gives other kernels.
// Their serial twins are in problems/Jobs.cc.

#ifndef VARIANT
#define VARIANT 0
#endif

// Adds two inputs to a multiple of the output.
kernel void blend(uint count, global uint* output, global const uint* left, global const uint* right) {
    const uint i = get_global_id(0);
    if (i < count) output[i] = (2u * VARIANT + 3u) * output[i] + left[i] + right[i];
}

// Takes the sum of the three through steps that each need the one before.
kernel void iterate(uint steps, global uint* output, global const uint* left, global const uint* right) {
    const uint i = get_global_id(0);
    uint value = output[i] + left[i] + right[i];
    for (uint step = 0; step < steps; ++step) value = value * (2u * value + 1u) + (2u * VARIANT + 1u);
    output[i] = value;
}

// Puts the starting values back between runs.
kernel void restore(uint count, global uint* output, global const uint* start) {
    const uint i = get_global_id(0);
    if (i < count) output[i] = start[i];
}
