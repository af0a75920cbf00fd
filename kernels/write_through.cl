kernel void increment(global uint* counter) {
    ++*counter;
}
