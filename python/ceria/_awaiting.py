"""Lets asyncio await tasks. While any are awaited, one thread for each manager sleeps until the next of them ends.

That thread learns no error, so one whose awaiter was cancelled still reaches `wait_all`.
"""

import asyncio
import contextlib
import os
import threading

from . import _native

_lock = threading.Lock()
_awaited: dict[_native.Manager, dict[asyncio.Future[None], _native.Task]] = {}


def _forget_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _awaited.clear()


os.register_at_fork(after_in_child=_forget_threads)


def _resume(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def _watch(manager: _native.Manager) -> None:
    while True:
        with _lock:
            awaited = _awaited[manager]
            for future in [future for future, task in awaited.items() if task._has_ended()]:
                del awaited[future]
                with contextlib.suppress(RuntimeError):  # Its loop has been closed.
                    future.get_loop().call_soon_threadsafe(_resume, future)
            if not awaited:
                del _awaited[manager]
                return
            tasks = list(awaited.values())
        manager.await_any(tasks)


async def wait(manager: _native.Manager, task: _native.Task) -> None:
    if not task.done():
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        with _lock:
            if manager not in _awaited:
                threading.Thread(target=_watch, args=(manager,), name="ceria-await", daemon=True).start()
            _awaited.setdefault(manager, {})[future] = task
        manager.wake()
        await future
    task.wait()
