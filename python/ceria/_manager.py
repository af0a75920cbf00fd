"""The manager."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._adoptions import Adoptions
from ._arrays import is_on_card
from ._buffer import Buffer, Shape
from ._command import Command, Function, check_function, command_id
from ._dlpack import kind_of
from ._ending import close, close_after
from ._errors import ArgumentError, TaskFailure, UsageError
from ._group import TaskGroup
from ._recording import Recording
from ._reports import DeviceInfo, Stats, WorkerStats
from ._where import ANY, Kind, Where

Path: TypeAlias = str | os.PathLike[str]


class TaskManager:
    """Owns the workers, and runs tasks as if one at a time, in the order of their `spawn`. Any thread may call it.

    It is closed by `close`, at the end of a `with` block, when nothing holds it, or when the interpreter exits.
    """

    def __init__(
        self,
        *,
        cpu_workers: int | None = None,
        devices: str | None = None,
        device_memory: int | None = None,
        cache_dir: Path | None = None,
        kernel_path: Sequence[Path] | None = None,
        pipeline: bool | None = None,
        fuse: bool | None = None,
        zero_copy: bool | None = None,
        check: bool | None = None,
        trace: Path | None = None,
    ) -> None:
        """The settings are those of `ceria::Config`. One that is left out follows its `CERIA_` variable."""
        settings = {name: value for name, value in locals().items() if name != "self" and value is not None}
        self._native = _native.Manager(settings)
        self._adoptions = Adoptions(self._native)
        self._command_ids: set[int] = set()
        self._command_lock = threading.Lock()
        close_after(self, self._native)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        close(self._native, error)

    def close(self) -> None:
        """Waits for every task, stops the workers, and raises an error that nobody has seen. Buffers stay readable."""
        close(self._native)

    def kernel(
        self,
        *,
        name: str,
        source: str | Sequence[str] = (),
        file: Path | Sequence[Path] = (),
        options: str = "",
        cpu: Function | None = None,
    ) -> Command:
        """The kernel `name` of an OpenCL or CUDA `source` or `file`. A list gives one for each back end.

        `options` are the compiler's. `cpu` is a function that does the same, so that a task may run as either.
        """
        sources = [source] if isinstance(source, str) else list(source)
        files = [os.fspath(one) for one in ([file] if isinstance(file, str | os.PathLike) else file)]
        if not sources and not files:
            raise UsageError("kernel() needs a source or a file")
        if cpu is not None:
            check_function(cpu)
        number = command_id((name, options, sources, [os.path.abspath(one) for one in files]), cpu)
        with self._command_lock:
            while number in self._command_ids:
                number += 1
            self._command_ids.add(number)
        for text in sources:
            self._native.register_source(number, text, name, options)
        for path in files:
            self._native.register_file(number, path, name, options)
        if cpu is not None:
            self._native.register_function(number)
        return Command(self, self._native, name, number, cpu)

    def function(self, function: Function) -> Command:
        """A Python function as a command. It gets a NumPy array for each range, and each value as it is."""
        check_function(function)
        return Command(self, self._native, getattr(function, "__name__", type(function).__name__), None, function)

    def copy(
        self,
        source: object,
        target: object,
        count: _native.Argument | None = None,
        *,
        where: Where = ANY,
        priority: int | None = None,
        wait_for: _native.Task | Iterable[_native.Task] | None = None,
        group: TaskGroup | None = None,
    ) -> _native.Task:
        """Spawns a task that copies between two ranges of one size and dtype, by the shortest way.

        `count` is `in_(x)` of one integer, which an earlier task may compute. Only that many elements are copied.
        """
        arguments = [_native.in_(source), _native.overwrite(target), *([] if count is None else [count])]
        copier = Command(self, self._native, "copy", None, None)
        return copier.spawn(*arguments, where=where, priority=priority, wait_for=wait_for, group=group)

    def allocate(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        """A Buffer of zeros, in C order."""
        return Buffer._allocate(self._native, shape, dtype)

    def buffer(self, array: ArrayLike) -> Buffer:
        """A Buffer with a copy of the array, in C order."""
        elements = np.asarray(array)
        buffer = self.allocate(elements.shape, elements.dtype)
        buffer.write()[...] = elements
        return buffer

    def adopt(self, array: object) -> Buffer:
        """A Buffer of an array on a CUDA card, such as CuPy's or PyTorch's, with no copy. It keeps the array alive.

        Its tasks follow the work on the array's stream so far. From then on the program changes the array only through
        a `from_dlpack` of the Buffer, or adopts it again afterwards.
        """
        if isinstance(array, Buffer) or not is_on_card(array):
            raise ArgumentError(f"adopt() takes another library's array on a CUDA card, and not this {kind_of(array)}")
        return self._adoptions.adopt(array)

    def group(self, max_in_flight: int | None = None) -> TaskGroup:
        """A new group. While `max_in_flight` of its tasks are unfinished, `spawn` of another waits."""
        return TaskGroup(self._native, max_in_flight)

    def record(self, function: Callable[[], object]) -> Recording:
        """Calls `function`, and keeps the tasks that it spawns on this thread in place of running them."""
        return Recording(self, self._native, function)

    def wait_all(self) -> None:
        """Waits for every task spawned so far. Then raises the first cause among the errors that nobody has seen."""
        self._native.wait_all()

    def failures(self) -> list[TaskFailure]:
        """The tasks outside groups that the latest `wait_all` found failed or skipped, in spawn order."""
        return [TaskFailure(*fields) for fields in self._native.failures()]

    def warm_up(self) -> None:
        """Opens the devices and builds every kernel now, so that no task waits for that."""
        self._native.warm_up()

    def trim(self) -> None:
        """Gives back the device and pinned memory that holds nothing."""
        self._native.trim()

    def devices(self) -> list[DeviceInfo]:
        """The devices in use: `gpu(i)` is the one at index `i`."""
        return [DeviceInfo(*fields) for fields in self._native.devices()]

    def stats(self) -> Stats:
        """The counters so far. It does not wait for tasks."""
        totals, failures, unfinished, workers = self._native.stats()
        shares = [WorkerStats(*counters, Where(Kind(kind), index), *rest) for counters, kind, index, rest in workers]
        return Stats(*totals, failures, unfinished, shares)
