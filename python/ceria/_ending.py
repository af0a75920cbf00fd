"""How a `with` block ends, and a manager that the program has not closed."""

import atexit
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable

from . import _native
from ._errors import is_cancellation, summary

_open: set[_native.Manager] = set()
os.register_at_fork(after_in_child=_open.clear)


def end_block(
    wait: Callable[[], None],
    cancel: Callable[[], None],
    pending: BaseException | None,
    *,
    raises_cancellation: bool = False,
) -> None:
    """Waits for a block's tasks. `pending` is the exception that is leaving the block, which goes before theirs.

    After Ctrl-C, in the block or in this wait, it waits only for the tasks that have started.
    """
    is_interrupted = isinstance(pending, KeyboardInterrupt)
    if is_interrupted:
        cancel()
    try:
        wait()
    except KeyboardInterrupt as interrupt:
        if not is_interrupted:
            end_block(wait, cancel, interrupt)
        raise
    except Exception as error:
        if pending is None and (raises_cancellation or not is_cancellation(error)):
            raise
        if pending is not None and not is_cancellation(error):
            pending.add_note(f"A task failed too, with {summary(error)}")


def close(manager: _native.Manager, pending: BaseException | None = None) -> None:
    """It does nothing for a manager that is closed, or that a forked child has inherited."""
    if manager not in _open:
        return
    try:
        end_block(manager.close, manager.cancel_all, pending)
    finally:
        if not manager.is_open():
            _open.discard(manager)


def close_after(owner: object, manager: _native.Manager) -> None:
    """Has a new manager closed when `owner` is freed, or else when the interpreter exits."""
    _open.add(manager)
    weakref.finalize(owner, _close_dropped, manager).atexit = False


def _close_dropped(manager: _native.Manager) -> None:
    if manager.is_in_task():
        threading.Thread(target=close, args=(manager,), name="ceria-close").start()
    else:
        close(manager)


@atexit.register
def _close_all() -> None:
    """Tasks must end before the interpreter does, since that frees their arrays and stops their functions."""
    last = getattr(sys, "last_value", None)
    interrupt = last if isinstance(last, KeyboardInterrupt) and not hasattr(sys, "ps1") else None
    managers = list(_open)
    try:
        for manager in managers:
            try:
                close(manager, interrupt)
            except BaseException as error:  # The other managers must still be closed.
                sys.excepthook(type(error), error, error.__traceback__)
                if manager.is_open():
                    break
    finally:
        if any(manager.is_open() for manager in managers):
            # A further Ctrl-C has ended the wait, so the process ends with no cleaning up.
            sys.stdout.flush()
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
