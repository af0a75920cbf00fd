"""The library's errors, and the way a function's exception travels to whoever waits."""

import contextlib
import traceback
from types import MemberDescriptorType
from typing import NamedTuple


class Error(Exception):
    """The base of every error that Ceria raises. What a task's function raises keeps its own type."""

    __module__ = "ceria"

    def __init_subclass__(cls) -> None:
        # Tracebacks then show the name that a program uses.
        if cls.__module__ == __name__:
            cls.__module__ = "ceria"


class UsageError(Error):
    """A call that the interface forbids, or a malformed setting. The call had no effect."""


class ArgumentError(Error):
    """A task's arguments or ND-range do not suit its function or kernel."""


class BuildError(Error):
    """A kernel file is missing, does not compile, or lacks the kernel. The message holds the compiler's log."""


class DeviceError(Error):
    """A driver reported a fault."""


class NoWorker(Error):
    """None of the workers that a task may use can run it."""


class OutOfMemory(Error, MemoryError):
    """A task's data does not fit on its device, or the process is short of memory."""


class Timeout(Error):
    """A task ran for longer than its `timeout`."""


class Cancelled(Error):
    """The program cancelled a task, its group or an ancestor."""


class Skipped(Error):
    """A task did not run, because it depends on a failed one. `__cause__` is that one's error."""


class TaskFailure(NamedTuple):
    """One task that failed, or was skipped or cancelled."""

    task: str
    """Its name and the place of its `spawn`."""
    error: BaseException


def is_cancellation(error: BaseException) -> bool:
    """Whether it comes of a `cancel`. One that a function has let out has a note, and is that task's failure."""
    cause = error.__cause__ if isinstance(error, Skipped) else error
    return isinstance(cause, Cancelled) and not hasattr(cause, "__notes__")


def summary(error: BaseException) -> str:
    """The exception's type and text, as the library quotes them."""
    described = traceback.TracebackException.from_exception(error, lookup_lines=False)
    return f"{type(error).__qualname__}: {described}"


def copy_of(error: BaseException) -> BaseException:
    """An equal exception with no traceback, cause or context. None of its class's own code runs.

    The garbage collector cannot see the exception that a task holds. If that one were raised, its traceback would lead
    back to the task's handle, and neither would ever be freed.
    """
    kind = type(error)
    built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))
    arguments = (error.message, error.exceptions) if isinstance(error, BaseExceptionGroup) else ()
    try:
        copy = built_in.__new__(kind, *arguments)
    except TypeError:  # An extension's class may allow only its own constructor.
        return error
    copy.args = error.args
    vars(copy).update(vars(error))
    if hasattr(error, "__notes__"):
        copy.__notes__ = list(error.__notes__)
    members = (member for base in kind.__mro__ for member in vars(base).values())
    for member in members:
        if isinstance(member, MemberDescriptorType):
            # It may be unset or read-only.
            with contextlib.suppress(AttributeError):
                if (value := member.__get__(error)) is not None or member.__objclass__ is not OSError:
                    member.__set__(copy, value)
    return copy


def detach(error: BaseException, task: str) -> BaseException:
    """A copy for a failed task to hold, with the traceback as a note in place of the frames themselves."""
    copy = copy_of(error)
    copy.__notes__ = [f"\nIt was raised in {task}:\n{''.join(traceback.format_exception(error)).rstrip()}"]
    return copy
