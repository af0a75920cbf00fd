import os
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias, final

from numpy.typing import DTypeLike, NDArray

from ._where import Where

_Extent: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Counters: TypeAlias = tuple[int, int, int, int, int, int, int, int, int, int]

class Storage:
    @property
    def address(self) -> int: ...

class View: ...

@final
class Tensor:
    def __init__(self, capsule: object, /) -> None: ...
    @property
    def is_writable(self) -> bool: ...
    @property
    def address(self) -> int: ...
    @property
    def card(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def steps(self) -> list[int]: ...
    @property
    def dtype(self) -> tuple[int, int, int]: ...

class Range:
    """A Buffer, or the result of `pitched`."""

    def __init__(self, array: NDArray[Any], storage: Storage, /) -> None: ...
    @property
    def _array(self) -> NDArray[Any]: ...

@final
class Argument:
    """A range with its mode. It keeps the range alive, and can serve any number of tasks."""

def in_(elements: object, /) -> Argument:
    """An array or a Buffer that the task reads."""

def inout(elements: object, /) -> Argument:
    """An array or a Buffer that the task may read and write."""

def overwrite(elements: object, /) -> Argument:
    """An array or a Buffer whose every element the task writes. Its old contents are not uploaded."""

def commute(elements: object, /) -> Argument:
    """As `inout`, but tasks in a row that commute on the same elements run one at a time in any order."""

def reduce(elements: object, operation: Literal["sum", "min", "max"], /) -> Argument:
    """The task gets a private copy that starts as the operation's identity, and is then folded into the elements."""

def local(dtype: DTypeLike, count: int, /) -> Argument:
    """Memory for each work-group of a kernel. A Python function has no parameter for it."""

def scratch(dtype: DTypeLike, count: int, /) -> Argument:
    """Memory for this task alone, with no initial value."""

def pitched(elements: object, /) -> Range:
    """The same tile or box, which a kernel gets with its rows as far apart as on the host, and not packed."""

def trace_event(name: str, /) -> None:
    """Puts a mark with this name in the trace of every manager that is writing one."""

@final
class Task:
    """A task that has been spawned, or a replay. Dropping it neither cancels nor waits."""

    def wait(self) -> None:
        """Returns when the task has ended, and raises its error if it has one."""

    def done(self) -> bool:
        """Whether the task has ended, in any way."""

    def cancel(self) -> None:
        """Makes the task and its descendants end with `Cancelled` unless they have started. It does not wait."""

    def __await__(self) -> Generator[Any]:
        """As `wait`, in asyncio. Cancelling the awaiter does not cancel the task."""

    def _has_ended(self) -> bool: ...

class Group:
    def __init__(self, manager: Manager, max_in_flight: int, /) -> None: ...
    def wait(self) -> None:
        """Lets all the group's tasks end, then raises the first cause among the errors that nobody has seen."""

    def cancel(self) -> None:
        """Cancels the group's tasks, and those spawned from now until `wait` returns."""

    def _failures(self) -> list[tuple[str, BaseException]]: ...

class Command:
    def __init__(self, manager: Manager, kernel: int | None, has_function: bool) -> None: ...
    def spawn(
        self,
        *arguments: object,
        ndrange: _Extent | None = None,
        local: _Extent | None = None,
        offset: _Extent | None = None,
        where: Where | None = None,
        priority: int | None = None,
        wait_for: Task | Iterable[Task] | None = None,
        group: Group | None = None,
        name: str | None = None,
        timeout: float | None = None,
    ) -> Task:
        """Spawns a task. The arguments are values, and ranges with a mode, in the kernel's or the function's order."""

class Replayer:
    def __init__(self, manager: Manager, function: Callable[[], object], kept: list[object], /) -> None: ...
    def __len__(self) -> int: ...
    def spawn(self, kept: list[object], /) -> Task: ...
    def spawn_while(self, kept: list[object], flag: Argument, most: int, /) -> Task: ...

class Manager:
    def __init__(self, settings: dict[str, Any], /) -> None: ...
    def register_file(self, command: int, file: str | os.PathLike[str], name: str, options: str, /) -> None: ...
    def register_source(self, command: int, source: str, name: str, options: str, /) -> None: ...
    def register_function(self, command: int, /) -> None: ...
    def wait_all(self) -> None: ...
    def cancel_all(self) -> None: ...
    def close(self) -> None: ...
    def is_open(self) -> bool: ...
    def is_in_task(self) -> bool: ...
    def await_any(self, tasks: list[Task], /) -> None: ...
    def wake(self) -> None: ...
    def failures(self) -> list[tuple[str, BaseException]]: ...
    def warm_up(self) -> None: ...
    def trim(self) -> None: ...
    def stats(self) -> tuple[_Counters, int, int, list[tuple[_Counters, int, int, tuple[str, int, int, int]]]]: ...
    def devices(self) -> list[tuple[str, str, Literal["gpu", "cpu", "other"], int, str, int]]: ...
    def allocate(self, like: NDArray[Any], count: int, /) -> Storage: ...
    def view(self, storage: Storage, elements: Range, writes: bool, /) -> View: ...
    def adopt(self, card: int, address: int, size: int, tensors: list[Tensor], /) -> Storage: ...
    def adopt_again(self, storage: Storage, card: int, first: int, size: int, /) -> None: ...
    def give_back(self, storage: Storage, card: int, size: int, /) -> None: ...
    def card_for(self, storage: Storage, /) -> int | None: ...
    def lend(self, storage: Storage, elements: Range, card: int, stream: int, code: int, owner: object, /) -> Any: ...
    def prefetch(self, elements: Range, where: Where, /) -> None: ...
    def write_through(self, elements: Range, places: tuple[Where, ...], /) -> None: ...
