"""The memory of other libraries' arrays on a card, as Buffers."""

import threading
import weakref
from collections.abc import Iterable

import numpy as np

from . import _native
from ._buffer import Buffer, bytes_at
from ._dlpack import CardArray
from ._errors import UsageError


class _Block:
    """Adopted bytes, from `begin` to `end` on their card. The Buffers that lie in it keep it alive."""

    def __init__(self, manager: _native.Manager, begin: int, end: int, tensors: list[_native.Tensor]) -> None:
        self.begin, self.end, self.tensors = begin, end, tensors
        self.card = tensors[0].card
        self.storage = manager.adopt(self.card, begin, end - begin, tensors)
        self.is_kept = False  # The program has a Buffer in it, and not only some tasks.

    def meets(self, array: CardArray) -> bool:
        return self.begin < array.end and array.begin < self.end

    def has(self, array: CardArray) -> bool:
        return self.begin <= array.begin and array.end <= self.end


class Adoptions:
    """A manager's blocks. Arrays that share memory lie in one, so that their tasks are ordered."""

    def __init__(self, manager: _native.Manager) -> None:
        self._manager = manager
        self._blocks = weakref.WeakSet[_Block]()
        self._lock = threading.RLock()

    def adopt(self, given: object) -> Buffer:
        """For the program to keep."""
        array = CardArray(given)
        with self._lock:
            block = self._cover(array)
            if block is not None:
                block.is_kept = True
            return self._buffer_of(array, block)

    def borrow(self, givens: Iterable[object]) -> list[Buffer]:
        """For the arguments of one task."""
        arrays = list(map(CardArray, givens))
        with self._lock:
            # A later array may have an earlier one's block replaced by a wider one.
            blocks = [block for array in arrays if (block := self._cover(array)) is not None]
            return [self._buffer_of(one, next((b for b in reversed(blocks) if b.has(one)), None)) for one in arrays]

    def _cover(self, array: CardArray) -> _Block | None:
        """The block that has the array, whose later tasks follow the program's work on it. An empty one needs none."""
        if array.begin == array.end:
            return None
        met = [block for block in self._blocks if block.meets(array)]
        if met and met[0].has(array):
            self._manager.adopt_again(met[0].storage, met[0].card, array.begin - met[0].begin, array.end - array.begin)
            return met[0]
        if any(block.is_kept for block in met):
            raise UsageError(
                "the array shares only some of its memory with a Buffer from adopt(): adopt the whole array first, "
                "and take slices of that"
            )
        for block in met:
            self._manager.give_back(block.storage, block.card, block.end - block.begin)
            self._blocks.remove(block)
        parts: list[_Block | CardArray] = [array, *met]
        tensors = [array.tensor, *(tensor for block in met for tensor in block.tensors)]
        wider = _Block(self._manager, min(part.begin for part in parts), max(part.end for part in parts), tensors)
        self._blocks.add(wider)
        return wider

    def _buffer_of(self, array: CardArray, block: _Block | None) -> Buffer:
        if block is None or array.begin == array.end:
            return Buffer._allocate(self._manager, array.shape, array.dtype)
        memory = bytes_at(block, block.storage.address, block.end - block.begin, is_writable=array.tensor.is_writable)
        elements = np.ndarray(array.shape, array.dtype, memory, array.begin - block.begin, array.strides)
        return Buffer(self._manager, block.storage, elements)
