// Doubles an array. The parameters stand in Cerium's order: the params, the inputs, the outputs.

kernel void twice(constant long* params, global const int* input, global int* output) {
    const long i = get_global_id(0);
    if (i < params[0]) output[i] = 2 * input[i];
}

// For a task with flip(), whose input is also its output.
kernel void twice_in_place(constant long* params, global int* data) {
    const long i = get_global_id(0);
    if (i < params[0]) data[i] *= 2;
}
