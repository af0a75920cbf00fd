"""DLPack's numbers, and the arrays on a card that come in through it."""

from typing import Any

import numpy as np

from . import _native
from ._errors import ArgumentError

HOST = 1
CUDA = 2
PINNED_BY_CUDA = 3
LEGACY_STREAM = 1

_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}  # By NumPy's kind.
_DTYPES = {
    (_CODES[dtype.kind], 8 * dtype.itemsize, 1): dtype
    for dtype in map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16", "?"])
}


def kind_of(given: object) -> str:
    """Its type, for a message."""
    return f"{type(given).__module__}.{type(given).__qualname__}".removeprefix("builtins.")


def code_of(dtype: np.dtype[Any]) -> int:
    if dtype not in _DTYPES.values():
        raise BufferError(f"DLPack has no type for the dtype {dtype}")
    return _CODES[dtype.kind]


class CardArray:
    """Another library's array on a card. The work that gave it its value comes before the legacy default stream."""

    def __init__(self, given: Any) -> None:
        try:
            try:
                capsule = given.__dlpack__(stream=LEGACY_STREAM, max_version=(1, 0))
            except TypeError:  # It knows only the protocol before that version.
                capsule = given.__dlpack__(stream=LEGACY_STREAM)
        except (TypeError, ValueError, BufferError, RuntimeError) as error:
            raise ArgumentError(f"this {kind_of(given)} lends no elements: {error}") from None
        self.tensor = tensor = _native.Tensor(capsule)
        if tensor.dtype not in _DTYPES:
            name = getattr(given, "dtype", tensor.dtype)
            raise ArgumentError(f"a task takes numbers that NumPy has too, and not the dtype {name}")
        self.dtype = _DTYPES[tensor.dtype]
        self.shape = tuple(tensor.shape)
        axes = list(zip(self.shape, tensor.steps, strict=True))
        self.strides = tuple(step * self.dtype.itemsize if size > 1 else 0 for size, step in axes)
        self.begin = self.end = tensor.address
        if 0 in self.shape:
            return
        if any(size > 1 and step <= 0 for size, step in axes):
            raise ArgumentError(f"this {kind_of(given)} runs backwards or repeats elements: make a contiguous copy")
        self.end += self.dtype.itemsize * (1 + sum((size - 1) * step for size, step in axes))
