"""What tasks run: a kernel, a Python function, or both."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from typing import TypeAlias

from . import _native
from ._errors import UsageError

Function: TypeAlias = Callable[..., object]


class Command(_native.Command):
    """A kernel, a Python function, or both. It comes from `TaskManager.kernel` or `function`, and spawns tasks."""

    __slots__ = ("_function", "_owner", "name")

    def __init__(
        self, owner: object, manager: _native.Manager, name: str, kernel: int | None, function: Function | None
    ) -> None:
        super().__init__(manager, kernel, function is not None)
        self.name = name
        self._function = function
        self._owner = owner  # A TaskManager closes when nothing holds it.

    def __repr__(self) -> str:
        return f"<ceria.Command {self.name!r}>"


def check_function(function: Function) -> None:
    if not callable(function):
        raise UsageError(f"a task's function must be callable, and {function!r} is not")
    defers = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(test(function) for test in defers):
        raise UsageError(f"calling {function!r} runs none of its body, so it cannot be a task's function")


def command_id(kernel: object, function: Function | None) -> int:
    """A number that depends on the code alone.

    The library keeps measured costs by executable and command id, and all Python programs share one executable.
    """
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    if code is None:
        identity: object = getattr(function, "__name__", type(function).__qualname__)
    else:
        identity = (code.co_filename, code.co_qualname, code.co_code, code.co_names)
    return int.from_bytes(hashlib.blake2b(ascii((kernel, identity)).encode(), digest_size=7).digest())
