"""Sees other libraries' arrays as NumPy arrays, with no copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError

_DLPACK_HOST_MEMORY = (1, 3)  # Ordinary, and pinned by CUDA.


def as_array(given: Any) -> NDArray[Any]:
    """Raises `ArgumentError` unless `given` has its elements in host memory, and lends them."""
    kind = f"{type(given).__module__}.{type(given).__qualname__}".removeprefix("builtins.")
    has_dlpack = hasattr(given, "__dlpack_device__")
    if has_dlpack and given.__dlpack_device__()[0] not in _DLPACK_HOST_MEMORY:
        raise ArgumentError(
            f"this {kind} is in device memory, which Ceria cannot borrow: copy it to the host, or keep the data in a "
            "Buffer"
        )
    if isinstance(given, np.generic):
        raise ArgumentError("a NumPy scalar is a value, and takes no mode")
    try:
        return np.from_dlpack(given, copy=False) if has_dlpack else np.asarray(memoryview(given))
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise ArgumentError(f"a range is an array or a Buffer, and this {kind} lends no elements: {error}") from None
