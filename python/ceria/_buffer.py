"""Elements that stay on the devices."""

import math
import operator
from types import EllipsisType
from typing import Any, NoReturn, Self, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dlpack, _native
from ._errors import UsageError
from ._where import Where

Shape: TypeAlias = int | tuple[int, ...]
Index: TypeAlias = SupportsIndex | slice | EllipsisType | None


class _Memory:
    """Lends NumPy bytes that `owner` keeps alive."""

    def __init__(self, owner: object, address: int, size: int, *, is_writable: bool) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, not is_writable),
        }


def bytes_at(owner: object, address: int, size: int, *, is_writable: bool) -> NDArray[np.uint8]:
    return np.asarray(_Memory(owner, address, size, is_writable=is_writable)) if size else np.empty(0, np.uint8)


def _plain(index: Index) -> Index:
    """NumPy would answer an array, a list or a truth value with a copy."""
    if index is None or isinstance(index, slice | EllipsisType):
        return index
    if isinstance(index, int | np.integer) and not isinstance(index, bool):
        return operator.index(index)
    raise UsageError(f"a Buffer is indexed by integers and slices, not by a {type(index).__name__}")


class Buffer(_native.Range):
    """A handle to elements that stay on the devices across waits. `allocate`, `buffer` and `adopt` give one.

    Tasks take it like an array. Indexing gives another handle, to a slice, tile or box of the same elements.
    """

    # `_array` has the elements' host addresses, and serves to work out shapes. Only a view may touch its memory.
    __slots__ = ("_manager", "_storage")

    def __init__(self, manager: _native.Manager, storage: _native.Storage, array: NDArray[Any]) -> None:
        super().__init__(array, storage)
        self._manager = manager
        self._storage = storage

    @classmethod
    def _allocate(cls, manager: _native.Manager, shape: Shape, dtype: DTypeLike) -> Self:
        sizes = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))
        like = np.empty(0, dtype)
        sizes += like.shape[1:]  # A dtype such as "3f" adds a dimension.
        count = math.prod(sizes)
        if any(size < 0 for size in sizes) or count >= 2**63:
            raise UsageError(f"no Buffer can have the shape {sizes}")
        storage = manager.allocate(like, count)
        memory = bytes_at(storage, storage.address, count * like.itemsize, is_writable=True)
        return cls(manager, storage, np.ndarray(sizes, like.dtype, memory))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._array.size

    def __len__(self) -> int:
        return len(self._array)

    def __repr__(self) -> str:
        return f"<ceria.Buffer of shape {self.shape} and dtype {self.dtype}>"

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Self:
        indices = tuple(map(_plain, key if isinstance(key, tuple) else (key,)))
        # With an ellipsis NumPy gives a view even of one element.
        view = self._array[indices if ... in indices else (*indices, ...)]
        return type(self)(self._manager, self._storage, view)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise UsageError("a Buffer's elements may be on a device: call read() or write() for an array of them")

    def __dlpack_device__(self) -> tuple[int, int]:
        card = self._card()
        return (_dlpack.HOST, 0) if card is None else (_dlpack.CUDA, card)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends the elements to a `from_dlpack`, on the manager's CUDA card if it has one and else on the host.

        The consumer's stream follows the earlier tasks. Its array is a view, as that of `write()` is.
        """
        if copy:
            raise BufferError("a Buffer lends its elements, and makes no copy: copy the array that it gives")
        code, card = _dlpack.code_of(self.dtype), self._card()
        if card is None or dl_device == (_dlpack.HOST, 0):
            array = self._view(writes=self._array.flags.writeable)
            return array.__dlpack__(max_version=max_version, dl_device=dl_device)
        if dl_device not in (None, (_dlpack.CUDA, card)):
            raise BufferError(f"the Buffer is on CUDA device {card}, and not on DLPack's device {dl_device}")
        stream = _dlpack.LEGACY_STREAM if stream is None or stream < 0 else stream
        return self._manager.lend(self._storage, self, card, stream, code, self).__dlpack__(max_version=max_version)

    def read(self) -> NDArray[Any]:
        """Waits for the earlier tasks that write the elements, and gives them as a read-only array, with no copy.

        While that array or a view of it lives, a task that writes them is a `UsageError`.
        """
        return self._view(writes=False)

    def write(self) -> NDArray[Any]:
        """Waits for every earlier task on the elements, and gives them as an array to change.

        While that array or a view of it lives, a task that names them is a `UsageError`.
        """
        return self._view(writes=True)

    def prefetch(self, where: Where) -> None:
        """Starts to copy the elements to `HOST`, `gpu(i)` or `GPU_ANY` once the earlier tasks have written them."""
        self._manager.prefetch(self, where)

    def write_through(self, *places: Where) -> None:
        """Has each later task copy what it writes of these elements to `places`. With none, that ends."""
        self._manager.write_through(self, places)

    def _card(self) -> int | None:
        return self._manager.card_for(self._storage) if self._manager.is_open() else None

    def _view(self, *, writes: bool) -> NDArray[Any]:
        array = self._array
        if writes and not array.flags.writeable:
            raise UsageError("write() was called on a Buffer that has adopted a read-only array")
        hold = self._manager.view(self._storage, self, writes)
        memory = bytes_at((hold, self), array.ctypes.data, array.nbytes, is_writable=writes)
        return np.ndarray(array.shape, array.dtype, memory, order="C" if array.flags.c_contiguous else "F")
