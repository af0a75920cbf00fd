// Each kernel has one fault, to show that the checks can fail.

kernel void race(global uint* x, uint unused) {
    x[0] = get_global_id(0);
}

kernel void missing_barrier(global uint* x, uint unused) {
    local uint shared[32];
    shared[get_local_id(0)] = get_global_id(0);
    x[get_global_id(0)] = shared[31 - get_local_id(0)];
}

kernel void unset_local(global uint* x, uint n) {
    local uint shared[32];
    if (get_local_id(0) < n) shared[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = shared[n];
}

kernel void past_the_end(global uint* x, uint n) {
    local uint shared[32];
    shared[get_local_id(0) + n] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = shared[n];
}
