"""Kernels, functions, their arguments and their options."""

import contextvars
import json
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import ceria
from ceria import in_, inout, overwrite
from ceria._command import command_id
from kernels import SOURCE, Array, fail, fill

ITEM = np.dtype([("x", "f4"), ("id", "i4")])


def test_a_chain_of_kernels_and_functions_gives_the_serial_result(
    manager: ceria.TaskManager, saxpy: ceria.Command
) -> None:
    x, y = np.ones(8, "f4"), np.full(8, 2, "f4")
    saxpy.spawn(3, in_(x), inout(y), ndrange=8)
    manager.function(np.negative).spawn(in_(y), overwrite(x))
    task = saxpy.spawn(0.5, in_(x), inout(y), ndrange=(8,), local=4, priority=1, where=ceria.gpu(0))
    task.wait()
    assert task.done()
    assert (x[7], y[7]) == (-5, 2.5)


def test_a_kernel_comes_from_a_file_with_options(tmp_path: Path) -> None:
    (tmp_path / "k.cl").write_text("kernel void k(global int* out) { out[get_global_id(0)] = VALUE; }")
    out = np.zeros(4, "i4")
    with ceria.TaskManager(kernel_path=[tmp_path]) as manager:
        manager.kernel(file="k.cl", name="k", options="-DVALUE=7").spawn(inout(out), ndrange=2, offset=1)
    assert out.tolist() == [0, 7, 7, 0]


def test_values_of_python_and_numpy_reach_a_kernel(manager: ceria.TaskManager) -> None:
    items, out = np.zeros(2, ITEM), np.zeros(4, "u8")
    item = np.array([(1.5, 9)], ITEM)[0]
    values = (True, 2**64 - 1, np.int64(300), np.complex64(1 + 4j), item)
    manager.kernel(source=SOURCE, name="values").spawn(*values, inout(items), overwrite(out), ndrange=1).wait()
    assert out.tolist() == [1, 2**64 - 1, 300, 4]
    assert items.tolist() == [(0, 0), (1.5, 9)]


def test_float16_feeds_half(manager: ceria.TaskManager) -> None:
    out = np.zeros((), "f4")
    manager.kernel(source=SOURCE, name="halves").spawn(in_(np.array([1, 2.5], "f2")), inout(out), ndrange=1).wait()
    assert out == 2.5


def test_a_function_gets_its_arrays_in_place_and_other_objects_as_they_are(manager: ceria.TaskManager) -> None:
    x, y, seen = np.zeros((2, 3)), np.zeros((4, 4))[1:3, :2].T, list[Array]()
    manager.function(lambda into, *arrays: into.extend(arrays)).spawn(seen, in_(x), inout(y)).wait()
    assert [(a.ctypes.data, a.shape, a.strides, a.flags.writeable) for a in seen] == [
        (x.ctypes.data, x.shape, x.strides, False),
        (y.ctypes.data, y.shape, y.strides, True),
    ]


@pytest.mark.parametrize("where", [ceria.ANY, ceria.CPU_ANY, ceria.GPU_ANY, ceria.IO_ANY], ids=repr)
def test_local_scratch_and_reduce_act_alike_everywhere(manager: ceria.TaskManager, where: ceria.Where) -> None:
    def through(value: int, room: Array, total: Array) -> None:
        room[0] = value
        total += room[0]

    command = manager.kernel(source=SOURCE, name="through", cpu=through)
    total = np.array(100, "i4")
    for value in range(10):
        arguments = ceria.local("i4", 1), ceria.scratch("i4", 1), ceria.reduce(total, "sum")
        command.spawn(value, *arguments, ndrange=1, where=where)
    manager.wait_all()
    assert total == 145


def test_a_context_variable_does_not_outlast_its_task(manager: ceria.TaskManager) -> None:
    count = contextvars.ContextVar("count", default=0)

    def add_one(seen: Array) -> None:
        count.set(count.get() + 1)
        seen[0] = count.get()

    command, seen = manager.function(add_one), np.zeros(16, "f4")
    for i in range(len(seen)):
        command.spawn(inout(seen[i : i + 1]))
    manager.wait_all()
    assert (seen == 1).all()


def test_functions_on_small_arrays_may_wait_for_each_other(manager: ceria.TaskManager) -> None:
    barrier = threading.Barrier(2, timeout=60)

    def meet(place: Array) -> None:
        place[0] = barrier.wait()

    command, places = manager.function(meet), np.zeros(2, "f4")
    for i in range(len(places)):
        command.spawn(inout(places[i : i + 1]))
    manager.wait_all()
    assert sorted(places) == [0, 1]


def test_min_and_max_start_from_their_identities(manager: ceria.TaskManager) -> None:
    least, most, matrix = np.full(2, 5.0), np.full(2, -5, "i2"), np.zeros((3, 3), "f4", order="F")
    first = manager.function(lambda array, value: array.__setitem__(0, value))
    first.spawn(ceria.reduce(least, "min"), 3)
    first.spawn(ceria.reduce(most, "max"), -3)
    first.spawn(ceria.reduce(matrix[1:, 1:], "sum"), [1, 2])
    manager.wait_all()
    assert (least.tolist(), most.tolist(), matrix.tolist()) == ([3, 5], [-3, -5], [[0, 0, 0], [0, 1, 2], [0, 0, 0]])


@pytest.mark.parametrize("where", [ceria.ANY, ceria.CPU_ANY], ids=repr)
@pytest.mark.parametrize("check", [False, True])
def test_with_no_device_a_kernel_runs_as_its_function_also_in_replays(where: ceria.Where, check: bool) -> None:
    x = np.zeros(100)
    with ceria.TaskManager(devices="none", cpu_workers=2, check=check) as manager:
        command = manager.kernel(source=SOURCE, name="number", cpu=fill)
        step = manager.record(lambda: [command.spawn(inout(x[i, ...]), i, ndrange=1, where=where) for i in range(100)])
        command.spawn(overwrite(x), 9, ndrange=1, where=where).wait()
        assert x.tolist() == [9] * 100
        step.spawn().wait()
        assert x.tolist() == list(range(100))


def test_a_function_lends_a_buffers_elements_to_a_kernel(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    x, y = manager.buffer(np.ones(4, "f4")), manager.allocate(4, "f4")
    manager.function(lambda x, y: saxpy.spawn(2, in_(x), inout(y), ndrange=4)).spawn(in_(x), inout(y))
    assert y.read().tolist() == [2] * 4


def test_a_function_gets_the_old_value_of_an_input_tile_that_it_overwrites(manager: ceria.TaskManager) -> None:
    def shift(old: Array, new: Array) -> None:
        for row in range(2):
            new[row] = old[row]

    matrix = np.arange(12).reshape(3, 4)
    manager.function(shift).spawn(in_(matrix[:2, :2]), overwrite(matrix[1:, :2])).wait()
    assert matrix[:, :2].tolist() == [[0, 1], [0, 1], [4, 5]]


def test_children_run_within_their_parent_and_may_add_to_its_reduction(manager: ceria.TaskManager) -> None:
    @manager.function
    def count(depth: int, total: Array) -> None:
        if depth == 0:
            total += 1
        for _ in range(2 if depth else 0):
            count.spawn(depth - 1, ceria.reduce(total, "sum"))

    total = np.zeros(1, "i8")
    count.spawn(5, ceria.reduce(total, "sum")).wait()
    assert total[0] == 32


def test_wait_for_orders_tasks_that_share_nothing(manager: ceria.TaskManager, gate: threading.Event) -> None:
    order: list[int] = []
    note = manager.function(order.append)
    held = manager.function(gate.wait).spawn(where=ceria.IO_ANY)
    last = note.spawn(3, wait_for=[held, note.spawn(2, wait_for=held)])
    note.spawn(1).wait()
    gate.set()
    last.wait()
    assert order == [1, 2, 3]


def test_a_group_keeps_its_errors_apart_and_limits_its_tasks(manager: ceria.TaskManager) -> None:
    with manager.group(max_in_flight=1) as group:
        first = manager.function(fail).spawn(group=group, name="first")
        manager.function(int).spawn(group=group)
        assert first.done()
        manager.wait_all()
        with pytest.raises(ValueError, match="sour"):
            group.wait()
        ((task, error),) = group.failures()
    assert task.startswith('task "first" (test_tasks.py:')
    assert isinstance(error, ValueError)


def test_a_cancelled_group_runs_nothing_and_its_block_ends_quietly(manager: ceria.TaskManager) -> None:
    x = np.zeros(1)
    with manager.group() as group:
        group.cancel()
        task = manager.function(fill).spawn(inout(x), group=group)
    with pytest.raises(ceria.Cancelled):
        task.wait()
    assert x[0] == 0


def test_a_recording_replays_and_loops(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    y, goes_on = np.zeros(4, "f4"), np.ones(1, "i4")
    check = manager.function(lambda y, flag: fill(flag, y[0] < 20))

    @manager.record
    def step() -> None:
        saxpy.spawn(1, in_(np.ones(4, "f4")), inout(y), ndrange=4)
        saxpy.spawn(2, in_(np.ones(4, "f4")), inout(y), ndrange=4)
        check.spawn(in_(y), overwrite(goes_on))

    assert (len(step), y[0]) == (3, 0)
    step.spawn().wait()
    assert y[0] == 3
    step.spawn_while(in_(goes_on), 100).wait()
    assert y[0] == 21


def test_stats_and_traces_show_the_work(tmp_path: Path) -> None:
    with ceria.TaskManager(cpu_workers=1, zero_copy=False, trace=tmp_path / "trace.json") as manager:
        ceria.trace_event("the start")
        x = np.zeros(4, "i4")
        manager.kernel(source=SOURCE, name="number").spawn(overwrite(x), ndrange=4, where=ceria.gpu(0))
        manager.function(fill).spawn(inout(x))
        line = sys._getframe().f_lineno - 1
        manager.wait_all()
        stats, device = manager.stats(), manager.devices()[0]
    assert (stats.tasks, stats.launches, stats.bytes_uploaded, stats.bytes_downloaded) == (2, 1, 0, 16)
    assert [(worker.where, worker.tasks) for worker in stats.workers[:3]] == [
        (ceria.cpu(0), 1),
        (ceria.IO_ANY, 0),
        (ceria.gpu(0), 1),
    ]
    assert stats.workers[2].name == device.name
    assert (stats.failures, stats.unfinished, stats.workers[2].in_flight) == (0, 0, 0)
    trace = json.dumps(json.loads((tmp_path / "trace.json").read_text()))
    for part in ['"the start"', '"fill"', '"number"', f"test_tasks.py:{line}"]:
        assert part in trace


def test_costs_are_kept_under_a_number_that_depends_on_the_code() -> None:
    numbers = [command_id(kernel, function) for kernel in "ab" for function in (None, fill, fail, np.add)]
    assert len(set(numbers)) == 8
    assert command_id("a", fill) == numbers[1]
