"""Tasks that are kept to be spawned again."""

from collections.abc import Callable

from . import _native


class Recording:
    """Tasks that `TaskManager.record` has kept, with their arrays and functions. `len` counts them."""

    def __init__(self, owner: object, manager: _native.Manager, function: Callable[[], object]) -> None:
        self._owner = owner  # A TaskManager closes when nothing holds it.
        self._kept: list[object] = []
        self._replayer = _native.Replayer(manager, function, self._kept)

    def __len__(self) -> int:
        return len(self._replayer)

    def spawn(self) -> _native.Task:
        """Spawns the tasks again, with the recorded values and arrays. The result stands for all of them."""
        return self._replayer.spawn(self._kept)

    def spawn_while(self, flag: _native.Argument, most: int) -> _native.Task:
        """Replays for as long as `flag` is not zero, and at most `most` times. It does not wait.

        `flag` is `in_(x)` of one integer or truth value that a recorded task writes.
        """
        return self._replayer.spawn_while(self._kept, flag, most)
