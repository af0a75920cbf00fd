"""Tasks that are waited for together."""

from types import TracebackType
from typing import Self

from . import _native
from ._ending import end_block
from ._errors import TaskFailure, UsageError


class TaskGroup(_native.Group):
    """Tasks that are waited for together, and whose errors are kept apart from other tasks'.

    It comes from `TaskManager.group`, and a task joins it through `spawn(group=...)`. A `with` block waits at its end.
    """

    __slots__ = ("_manager",)

    def __init__(self, manager: _native.Manager, max_in_flight: int | None) -> None:
        if max_in_flight is not None and max_in_flight < 0:
            raise UsageError(f"max_in_flight is {max_in_flight}, which is negative")
        super().__init__(manager, 2**64 - 1 if max_in_flight is None else max_in_flight)
        self._manager = manager

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # A task whose children were cancelled must hear of it, or it would go on with results that were never made.
        end_block(self.wait, self.cancel, error, raises_cancellation=self._manager.is_in_task())

    def failures(self) -> list[TaskFailure]:
        """The tasks that the latest `wait` found failed or skipped, in spawn order."""
        return [TaskFailure(*fields) for fields in self._failures()]
