"""The workers that may run a task, and the places that may hold data."""

import enum
from typing import NamedTuple

_EVERY = -(2**31)


class Kind(enum.IntEnum):
    """As `ceria::Where::Kind`."""

    ANY = 0
    CPU = 1
    GPU = 2
    IO = 3
    HOST = 4


class Where(NamedTuple):
    """One worker or a set of them. Make one with `cpu(i)`, `gpu(i)` or a constant such as `ANY`."""

    kind: Kind
    number: int = _EVERY

    def __repr__(self) -> str:
        if self.number != _EVERY:
            return f"ceria.{self.kind.name.lower()}({self.number})"
        return f"ceria.{self.kind.name}" + ("" if self.kind in (Kind.ANY, Kind.HOST) else "_ANY")


ANY = Where(Kind.ANY)
"""The CPU worker or device that is expected to finish the task first."""
CPU_ANY = Where(Kind.CPU)
"""Any of the CPU workers."""
GPU_ANY = Where(Kind.GPU)
"""Any of `TaskManager.devices()`."""
IO_ANY = Where(Kind.IO)
"""A thread that may block without holding up a CPU worker."""
HOST = Where(Kind.HOST)
"""Host memory, as a place for a Buffer's data."""


def cpu(index: int) -> Where:
    """The CPU worker of that index."""
    return Where(Kind.CPU, index)


def gpu(index: int) -> Where:
    """The device of that index in `TaskManager.devices()`."""
    return Where(Kind.GPU, index)
