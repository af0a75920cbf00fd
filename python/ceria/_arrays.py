"""Sees other libraries' arrays as NumPy arrays, with no copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dlpack
from ._errors import ArgumentError


def is_on_card(given: Any) -> bool:
    return hasattr(given, "__dlpack_device__") and given.__dlpack_device__()[0] == _dlpack.CUDA


def as_array(given: Any) -> NDArray[Any]:
    """Raises `ArgumentError` unless `given` has its elements in host memory, and lends them."""
    kind = _dlpack.kind_of(given)
    has_dlpack = hasattr(given, "__dlpack_device__")
    if has_dlpack and (place := given.__dlpack_device__()[0]) not in (_dlpack.HOST, _dlpack.PINNED_BY_CUDA):
        raise ArgumentError(
            f"this {kind} is in device memory of DLPack's type {int(place)}, and Ceria can borrow only CUDA's plain "
            "kind: copy it to the host, or keep the data in a Buffer"
        )
    if isinstance(given, np.generic):
        raise ArgumentError("a NumPy scalar is a value, and takes no mode")
    try:
        return np.from_dlpack(given, copy=False) if has_dlpack else np.asarray(memoryview(given))
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise ArgumentError(f"a range is an array or a Buffer, and this {kind} lends no elements: {error}") from None
