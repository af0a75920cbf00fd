"""The tests' kernels, in one source so that they share a build, and functions that several tests spawn."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

SOURCE = """
typedef struct { float x; int id; } Item;

kernel void saxpy(float a, global const float* x, global float* y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void number(global int* out) { out[get_global_id(0)] = get_global_id(0); }
kernel void number_rows(int ld, global int* out) { out[get_global_id(1) * ld + get_global_id(0)] = get_global_id(1); }
kernel void values(uchar flag, ulong big, short small, float2 pair, Item item, global Item* items, global ulong* out) {
    items[1] = item;
    out[0] = flag, out[1] = big, out[2] = small, out[3] = pair.y;
}
kernel void halves(global const half* in, global float* out) { *out = vload_half(1, in); }
kernel void through(int value, local int* shared, global int* room, global int* sum) {
    *shared = value;
    *room = *shared;
    *sum += *room;
}

kernel void stir(uint by, global const uint* in, global uint* out) {
    out[get_global_id(0)] = 3 * out[get_global_id(0)] + in[get_global_id(0)] + by;
}
kernel void put(uint by, global const uint* in, global uint* out) { out[get_global_id(0)] = in[get_global_id(0)] ^ by; }
kernel void add(uint by, global const uint* in, global uint* out) {
    out[get_global_id(0)] += in[get_global_id(0)] * by;
}
"""


def fill(array: Array, value: float = 1) -> None:
    array[...] = value


def fill_after(delay: Callable[[], object], array: Array) -> None:
    delay()
    fill(array)


def fail(*_: object) -> None:
    raise ValueError("the input is sour")
