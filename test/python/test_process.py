"""The package among threads, event loops, signals, forks and the interpreter's exit."""

import asyncio
import concurrent.futures
import contextlib
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import ceria
from ceria import in_, inout
from kernels import SOURCE, fail, fill_after

MANUAL = Path(__file__).resolve().parents[2] / "docs/python.md"
PRELUDE = f"import os, signal, threading, time, ceria, numpy as np\nSOURCE = {SOURCE!r}\n"


def run(folder: Path, program: str) -> subprocess.CompletedProcess[str]:
    script = folder / "program.py"
    script.write_text(PRELUDE + textwrap.dedent(program))
    return subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120, check=False)


def test_threads_share_a_manager(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    y = np.zeros(4, "f4")
    add = manager.function(np.ndarray.__iadd__)

    def work(_: int) -> None:
        for _ in range(100):
            saxpy.spawn(1, in_(np.ones(4, "f4")), ceria.commute(y), ndrange=4)
            add.spawn(inout(y), 1).wait()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    manager.wait_all()
    assert y.tolist() == [800] * 4


def test_closing_waits_for_what_other_threads_have_spawned() -> None:
    manager, ran, spawned = ceria.TaskManager(), list[int](), list[ceria.Task]()

    def work() -> None:
        with contextlib.suppress(ceria.UsageError):
            while True:
                spawned.append(manager.function(ran.append).spawn(1))

    thread = threading.Thread(target=work)
    thread.start()
    while len(spawned) < 100:
        time.sleep(0.001)
    manager.close()
    thread.join()
    assert len(ran) == len(spawned)


def test_a_dropped_manager_finishes_its_tasks() -> None:
    x = np.zeros(1)
    ceria.TaskManager().function(fill_after).spawn(lambda: time.sleep(0.05), inout(x))
    assert x[0] == 1


@pytest.mark.parametrize("name", ["task", "wait_all", "group", "read", "write", "max_in_flight"])
def test_ctrl_c_ends_a_wait_and_the_tasks_go_on(manager: ceria.TaskManager, gate: threading.Event, name: str) -> None:
    buffer, group = manager.allocate(1, "f4"), manager.group(max_in_flight=1)
    task = manager.function(fill_after).spawn(gate.wait, inout(buffer), group=group, where=ceria.IO_ANY)
    waits: dict[str, Callable[[], object]] = {
        "task": task.wait,
        "wait_all": manager.wait_all,
        "group": group.wait,
        "read": buffer.read,
        "write": buffer.write,
        "max_in_flight": lambda: manager.function(int).spawn(group=group),
    }
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        waits[name]()
    assert not task.done()
    gate.set()
    group.wait()
    assert buffer.read()[0] == 1


def test_tasks_are_awaited_in_the_order_of_their_ends(manager: ceria.TaskManager, gate: threading.Event) -> None:
    async def main() -> None:
        held = manager.function(gate.wait).spawn(where=ceria.IO_ANY)
        slow = asyncio.gather(*(manager.function(int).spawn(wait_for=held) for _ in range(200)))
        await manager.function(time.sleep).spawn(0.02)
        await manager.record(lambda: manager.function(time.sleep).spawn(0.02)).spawn()
        assert not slow.done()
        failing = manager.function(fail).spawn(wait_for=held)
        asyncio.get_running_loop().call_later(0.02, gate.set)
        with pytest.raises(ValueError, match="sour"):
            await failing
        await slow

    asyncio.run(asyncio.wait_for(main(), 60))


def test_a_kernel_is_awaited(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    async def main() -> None:
        x, y = np.ones(4, "f4"), np.zeros(4, "f4")
        for step in range(1, 50):
            await saxpy.spawn(1, in_(x), inout(y), ndrange=4)
            assert y[3] == step

    asyncio.run(asyncio.wait_for(main(), 60))


def test_the_error_of_a_task_whose_awaiter_gave_up_is_not_lost(
    manager: ceria.TaskManager, gate: threading.Event
) -> None:
    task = manager.function(lambda: fail(gate.wait())).spawn(where=ceria.IO_ANY)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(task, 0.02))
    gate.set()
    with pytest.raises(ValueError, match="sour"):
        manager.wait_all()


def test_the_interpreter_exits_cleanly_with_tasks_in_flight(tmp_path: Path) -> None:
    result = run(
        tmp_path,
        """
        manager = ceria.TaskManager()
        saxpy = manager.kernel(source=SOURCE, name="saxpy")
        y, kept = np.zeros(4, "f4"), manager.allocate(4, "f4").read()
        manager.function(lambda y: time.sleep(0.2)).spawn(ceria.inout(y))
        for _ in range(1000):
            task = saxpy.spawn(1, ceria.in_(np.ones(4, "f4")), ceria.inout(y), ndrange=4)
        manager.function(print).spawn(ceria.in_(y))
        def wait_for_ever():
            while True:
                task.wait()
        threading.Thread(target=wait_for_ever, daemon=True).start()
        """,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "[1000. 1000. 1000. 1000.]\n", "")


@pytest.mark.parametrize("group", ["None", "manager.group()"])
def test_an_error_that_nobody_saw_is_printed_at_exit(tmp_path: Path, group: str) -> None:
    result = run(
        tmp_path,
        f"""
        manager = ceria.TaskManager()
        group = {group}
        manager.function(lambda: 1 / 0).spawn(group=group)
        """,
    )
    assert result.returncode == 0
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("block", ["with manager: manager.wait_all()", "with manager: pass", "manager.wait_all()", ""])
def test_ctrl_c_cancels_what_has_not_started(tmp_path: Path, block: str) -> None:
    result = run(
        tmp_path,
        f"""
        manager = ceria.TaskManager()
        is_spawned = threading.Event()
        def first():
            is_spawned.wait()
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(1)
            print("first")
        manager.function(print).spawn("second", wait_for=manager.function(first).spawn())
        is_spawned.set()
        {block}
        """,
    )
    assert result.stdout == "first\n"
    assert result.stderr.endswith("KeyboardInterrupt\n")


def test_more_ctrl_c_ends_a_process_whose_task_never_does(tmp_path: Path) -> None:
    result = run(
        tmp_path,
        """
        def stuck():
            while True:
                time.sleep(0.5)
                os.kill(os.getpid(), signal.SIGINT)
        with ceria.TaskManager() as manager:
            manager.function(stuck).spawn().wait()
        """,
    )
    assert result.returncode == -signal.SIGINT


def test_it_works_under_multiprocessing(tmp_path: Path) -> None:
    result = run(
        tmp_path,
        """
        import multiprocessing

        def own(a):
            y = np.zeros(4, "f4")
            with ceria.TaskManager() as manager:
                saxpy = manager.kernel(source=SOURCE, name="saxpy")
                saxpy.spawn(a, ceria.in_(np.ones(4, "f4")), ceria.inout(y), ndrange=4)
            return float(y[0])

        def inherited(_):
            manager.function(int).spawn()

        def attempt(method, work):
            with multiprocessing.get_context(method).Pool(1) as pool:
                try:
                    print(pool.map(work, [1, 2]))
                except ceria.Error as error:
                    print(type(error).__name__)

        if __name__ == "__main__":
            with ceria.TaskManager() as manager:
                gate = threading.Event()
                manager.function(gate.wait).spawn(where=ceria.IO_ANY)
                attempt("fork", own)
                attempt("fork", inherited)
                own(1)
                attempt("fork", own)
                attempt("spawn", own)
                print(flush=True, end="")
                if os.fork() == 0:
                    raise SystemExit(7)
                print(os.waitstatus_to_exitcode(os.wait()[1]))
                gate.set()
        """,
    )
    expected = ["[1.0, 2.0]", "UsageError", "DeviceError", "[1.0, 2.0]", "7"]
    assert (result.returncode, result.stdout.splitlines()) == (0, expected), result.stderr


def test_the_manuals_programs_print_what_it_shows(tmp_path: Path) -> None:
    text = MANUAL.read_text()
    programs = re.findall(r"```python\n(# (\w+\.py)\n.*?)```", text, re.DOTALL)
    assert programs
    for program, name in programs:
        (tmp_path / name).write_text(program)
        printed = subprocess.check_output([sys.executable, name], cwd=tmp_path, text=True, timeout=120)
        assert f"$ python {name}\n{printed}```" in text
