// The benchmarks' kernels. Most are a step of one linear congruential generator, so that the host can check any
// number of steps cheaply, and steps that ran out of order show.

uint next(uint value, uint increment) {
    return value * 1664525u + increment;
}

kernel void nothing(uint unused) {}

kernel void advance(global uint* data, uint increment) {
    const size_t i = get_global_id(0);
    data[i] = next(data[i], increment);
}

kernel void transform(global const uint* input, global uint* output) {
    const size_t i = get_global_id(0);
    output[i] = next(input[i], 1);
}

// As `transform`, `rounds` times over.
kernel void churn(global const uint* input, global uint* output, uint rounds) {
    const size_t i = get_global_id(0);
    uint value = input[i];
    for (uint round = 0; round < rounds; ++round) value = next(value, 1);
    output[i] = value;
}

// A hash that cannot be shortened, in place. Its CPU twin is in problems/Hashes.cc.
kernel void scramble(global uint* data, uint rounds) {
    const size_t i = get_global_id(0);
    uint value = data[i];
    for (uint round = 0; round < rounds; ++round) value = next(value ^ value >> 15, 1);
    data[i] = value;
}

// Adds two inputs to a multiple of the output. The two kernels differ only in that multiple.
kernel void blend3(uint count, global uint* output, global const uint* left, global const uint* right) {
    const uint i = get_global_id(0);
    if (i < count) output[i] = 3u * output[i] + left[i] + right[i];
}

kernel void blend5(uint count, global uint* output, global const uint* left, global const uint* right) {
    const uint i = get_global_id(0);
    if (i < count) output[i] = 5u * output[i] + left[i] + right[i];
}

// As `blend3`, on an ND-range of three dimensions.
kernel void blend_box(uint count, global uint* output, global const uint* left, global const uint* right) {
    const uint i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
    if (i < count) output[i] = 3u * output[i] + left[i] + right[i];
}
