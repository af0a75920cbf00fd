"""Arrays as programs have them, Buffers, and how long each lives."""

import array
import gc
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import ceria
from ceria import in_, inout, overwrite
from kernels import SOURCE, Array, fail, fill

CUTS: dict[str, Any] = {
    "whole": np.s_[...],
    "planes": np.s_[1:3],
    "tile": np.s_[2, 1:4, 2:5],
    "column": np.s_[1, :, 3],
    "every other": np.s_[0, 0, ::2],
    "every other row and column": np.s_[1, ::2, 1::2],
    "rows of each plane": np.s_[:, 1:3],
    "box": np.s_[1:4, 2:5, 1:3],
    "one": np.s_[1, 2, 3, ...],
    "none": np.s_[:, 2:2],
}


@pytest.mark.parametrize("kind", ["C", "F", "Buffer"])
def test_a_kernel_gets_each_slice_packed_in_the_order_of_storage(manager: ceria.TaskManager, kind: str) -> None:
    number = manager.kernel(source=SOURCE, name="number")
    for name, cut in CUTS.items():
        expected = np.full((4, 6, 6), -1, "i4")
        whole = manager.buffer(expected) if kind == "Buffer" else expected.copy()
        part = expected[cut]
        part[...] = np.arange(part.size).reshape(part.shape)
        given = whole[cut].T if isinstance(whole, np.ndarray) and kind == "F" else whole[cut]
        number.spawn(overwrite(given), ndrange=part.size, local=1).wait()
        assert np.array_equal(whole if isinstance(whole, np.ndarray) else whole.read(), expected), name


def test_a_pitched_tile_keeps_its_rows_apart(manager: ceria.TaskManager) -> None:
    matrix = np.full((3, 4), 9, "i4")
    number_rows = manager.kernel(source=SOURCE, name="number_rows")
    number_rows.spawn(4, overwrite(ceria.pitched(matrix[1:, 1:3])), ndrange=(2, 2)).wait()
    assert matrix.tolist() == [[9, 9, 9, 9], [9, 0, 0, 9], [9, 1, 1, 9]]


def test_tiles_side_by_side_are_independent(manager: ceria.TaskManager, gate: threading.Event) -> None:
    matrix = np.zeros((4, 4))
    manager.function(lambda _: gate.wait()).spawn(inout(matrix[:, :2]), where=ceria.IO_ANY)
    manager.function(fill).spawn(inout(matrix[:, 2:])).wait()
    assert matrix[:, 2:].all()


class Tensor:
    """An array of another library, which speaks DLPack alone."""

    def __init__(self, elements: Array, device: int = 1) -> None:
        self.elements, self.device = elements, device

    def __dlpack__(self, **options: Any) -> object:
        return self.elements.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device, 0


def test_other_arrays_in_host_memory_are_lent_too(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    y = np.zeros(2, "f4")
    saxpy.spawn(2, in_(array.array("f", [1, 2])), inout(Tensor(y)), ndrange=2).wait()
    assert y.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros(4)[::-1], "runs backwards"),
        (np.broadcast_to(np.zeros(4), (2, 4)), "repeats elements"),
        (sliding_window_view(np.zeros(8), 3), "rows overlap"),
        (np.zeros((2, 3, 4)).transpose(1, 0, 2), "neither C nor Fortran order"),
        (np.zeros((3, 3, 3, 3))[:2, :2, :2, :2], "three dimensions"),
        (as_strided(np.zeros(8), (2,), (12,)), "no whole number of elements"),
        (np.frombuffer(bytes(9), "f8", offset=1), "not aligned"),
        (np.zeros(2, ">f4"), "dtype >f4"),
        (np.zeros(2, object), "dtype object"),
        (np.zeros(2, [("a", object)]), "not the dtype"),
        (np.zeros(2, "M8[s]"), "dtype datetime64"),
        (np.zeros(2, "U3"), "dtype <U3"),
        ([1, 2], "this list lends no elements"),
        (np.float32(1), "takes no mode"),
        (Tensor(np.zeros(2), device=10), "is in device memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_lent_is_refused_with_the_cause(given: object, cause: str) -> None:
    with pytest.raises(ceria.ArgumentError, match=cause):
        in_(given)


@pytest.mark.parametrize("mode", [inout, overwrite, ceria.commute, lambda given: ceria.reduce(given, "sum")])
def test_a_read_only_array_is_no_output(mode: Callable[[object], ceria.Argument]) -> None:
    with pytest.raises(ceria.ArgumentError, match="read-only"):
        mode(np.frombuffer(bytes(8), "f4"))


def test_an_array_lives_until_its_task_has_ended(manager: ceria.TaskManager, gate: threading.Event) -> None:
    x = np.zeros(4)
    alive = weakref.ref(x)
    task = manager.function(lambda _: gate.wait()).spawn(in_(x[1:]), where=ceria.IO_ANY)
    del x
    manager.function(int).spawn().wait()
    assert alive() is not None
    gate.set()
    task.wait()
    assert alive() is None


def test_a_kernels_array_lives_as_long(manager: ceria.TaskManager, saxpy: ceria.Command, gate: threading.Event) -> None:
    x, y = np.ones(4, "f4"), np.zeros(4, "f4")
    alive = weakref.ref(x)
    held = manager.function(gate.wait).spawn(where=ceria.IO_ANY)
    task = saxpy.spawn(2, in_(x), inout(y), ndrange=4, wait_for=held)
    del x
    assert alive() is not None
    gate.set()
    task.wait()
    assert (alive(), y[3]) == (None, 2)


def test_a_task_that_takes_long_does_not_keep_later_tasks_arrays(
    manager: ceria.TaskManager, gate: threading.Event
) -> None:
    manager.function(gate.wait).spawn(where=ceria.IO_ANY)
    alive = []
    for _ in range(100):
        x = np.zeros(1)
        alive.append(weakref.ref(x))
        task = manager.function(fill).spawn(inout(x))
        while not task.done():
            pass
    assert sum(one() is not None for one in alive) <= 16


def test_a_failed_tasks_output_lives_as_long_as_its_mark(manager: ceria.TaskManager) -> None:
    """Else a new array could get its address, and with it the mark."""
    x = np.zeros(4)
    alive = weakref.ref(x)
    task = manager.function(fail).spawn(inout(x))
    del x
    while not task.done():
        pass
    manager.function(int).spawn().wait()
    assert alive() is not None
    with pytest.raises(ValueError, match="sour"):
        task.wait()
    assert alive() is None


def test_a_replay_keeps_its_arrays_when_the_recording_is_gone(
    manager: ceria.TaskManager, gate: threading.Event
) -> None:
    arrays = [np.zeros(4)]
    alive = weakref.ref(arrays[0])
    hold = manager.function(lambda _: gate.wait())
    task = manager.record(lambda: hold.spawn(in_(arrays.pop()), where=ceria.IO_ANY)).spawn()
    gc.collect()
    assert alive() is not None
    gate.set()
    task.wait()
    assert alive() is None


def test_a_buffer_stays_on_the_device_between_waits(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    x, y = manager.buffer(np.arange(256, dtype="f4")), manager.allocate(256, "f4")
    for _ in range(3):
        saxpy.spawn(1, in_(x), inout(y), ndrange=y.size, where=ceria.gpu(0)).wait()
    assert y[5].read() == 15
    assert (manager.stats().bytes_uploaded, manager.stats().bytes_downloaded) == (1024, 4)


def test_prefetch_and_write_through_move_data_ahead(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    x, y = manager.buffer(np.ones(4, "f4")), manager.allocate(4, "f4")
    x.prefetch(ceria.gpu(0))
    y.write_through(ceria.HOST)
    manager.wait_all()
    assert manager.stats().bytes_uploaded == 16
    saxpy.spawn(1, in_(x), inout(y), ndrange=4).wait()
    assert manager.stats().bytes_downloaded == 16


def test_a_view_holds_off_tasks_for_as_long_as_any_array_of_it_lives(manager: ceria.TaskManager) -> None:
    buffer = manager.allocate((2, 3), "i4")
    row = buffer.read()[1]
    assert not row.flags.writeable
    with pytest.raises(ceria.UsageError, match="view"):
        manager.function(fill).spawn(inout(buffer))
    del row
    manager.function(fill).spawn(inout(buffer[1]), 4)
    view = buffer.read()
    manager.close()
    del buffer
    assert view.tolist() == [[0, 0, 0], [4, 4, 4]]


def test_a_buffer_refuses_what_would_read_stale_memory(manager: ceria.TaskManager) -> None:
    buffer: Any = manager.allocate((4, 4), "f4")
    misuses: list[tuple[Callable[[], object], str]] = [
        (lambda: np.asarray(buffer), r"call read\(\)"),
        (lambda: buffer[[0, 1]], "not by a list"),
        (lambda: buffer[True], "not by a bool"),
        (lambda: buffer[:, :2].read(), "adjacent elements"),
        (lambda: manager.allocate((2, -2), "f4"), "shape"),
    ]
    for misuse, cause in misuses:
        with pytest.raises(ceria.UsageError, match=cause):
            misuse()
    with pytest.raises(ceria.OutOfMemory):
        manager.allocate(2**60, "f8")
    assert manager.allocate((0, 3), "f4").read().shape == (0, 3)


@pytest.mark.usefixtures("saxpy")
def test_a_copy_goes_between_any_ranges_of_one_dtype(manager: ceria.TaskManager) -> None:
    buffer, out = manager.allocate((3, 3), "i4"), np.full(9, -1, "i4")
    manager.copy(np.array([1, 2, 3, 4], "i4"), buffer[1:, 1:], where=ceria.GPU_ANY)
    manager.copy(buffer, out, in_(np.array(8))).wait()
    assert out.tolist() == [0, 0, 0, 0, 1, 2, 0, 3, -1]
    with pytest.raises(ceria.ArgumentError, match=r"test_arrays\.py:\d+.*of int32, but its target has float32"):
        manager.copy(buffer, np.zeros(9, "f4"))
    with pytest.raises(ceria.ArgumentError, match="C order"):
        manager.copy(buffer, np.zeros((3, 3), "i4", order="F"))
