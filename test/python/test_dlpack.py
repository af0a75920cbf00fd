"""Arrays that come in, and Buffers that go out, through DLPack. Those of CuPy and PyTorch need a card."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import ceria
from ceria import in_, inout, overwrite
from kernels import fill

CUDA_SOURCE = """
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void saxpy(float a, const float* x, float* y) { y[I] += a * x[I]; }
__global__ void number(float* x) { x[I] = I; }
"""
LARGE = 1 << 26  # Work on so many elements takes the card far longer than a call takes the host.


def test_a_buffer_goes_out_to_numpy_as_a_view(manager: ceria.TaskManager, saxpy: ceria.Command) -> None:
    y = manager.allocate((2, 4), "f4")
    saxpy.spawn(2, in_(np.ones(8, "f4")), inout(y), ndrange=8)
    row = np.from_dlpack(y[1], device="cpu")
    assert row.tolist() == [2] * 4
    with pytest.raises(ceria.UsageError, match="live view"):
        saxpy.spawn(2, in_(np.ones(8, "f4")), inout(y), ndrange=8)
    del row
    saxpy.spawn(2, in_(np.ones(8, "f4")), inout(y), ndrange=8)
    assert y.read().tolist() == [[4] * 4] * 2


def test_what_dlpack_cannot_take_is_refused_with_the_cause(manager: ceria.TaskManager) -> None:
    with pytest.raises(BufferError, match="no type for the dtype"):
        manager.allocate(2, [("a", "f4")]).__dlpack__()
    with pytest.raises(BufferError, match="makes no copy"):
        manager.allocate(2, "f4").__dlpack__(copy=True)
    with pytest.raises(ceria.UsageError, match="adjacent elements"):
        manager.allocate((2, 2), "f4")[:, 0].__dlpack__()
    with pytest.raises(ceria.ArgumentError, match=r"on a CUDA card, and not this numpy\.ndarray"):
        manager.adopt(np.zeros(2))


class Impostor:
    """It says that its host memory is on a card."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, stream: int) -> object:
        return self.array.__dlpack__()


def test_an_array_on_a_card_is_checked_when_its_task_is_spawned(manager: ceria.TaskManager) -> None:
    function = manager.function(fill)
    with pytest.raises(ceria.ArgumentError, match="runs backwards"):
        function.spawn(inout(Impostor(np.zeros(4)[::-1])))
    with pytest.raises(ceria.UsageError, match=r"does not use for CUDA|a host pointer"):
        function.spawn(inout(Impostor(np.zeros(4))))
    function.spawn(inout(Impostor(np.zeros(0)))).wait()


@dataclass
class Library:
    """CuPy or PyTorch, with a stream that does not synchronise with the default one."""

    module: Any

    def full(self, shape: tuple[int, ...], value: float, dtype: str = "float32") -> Any:
        place = {"device": "cuda"} if self.module.__name__ == "torch" else {}
        return self.module.full(shape, value, dtype=getattr(self.module, dtype), **place)

    def address(self, array: Any) -> int:
        return int(array.data_ptr() if self.module.__name__ == "torch" else array.data.ptr)

    def new_stream(self) -> AbstractContextManager[object]:
        cuda = self.module.cuda
        made = cuda.stream(cuda.Stream()) if self.module.__name__ == "torch" else cuda.Stream(non_blocking=True)
        assert isinstance(made, AbstractContextManager)
        return made


@pytest.fixture
def card() -> Iterator[ceria.TaskManager]:
    with ceria.TaskManager(cpu_workers=2) as made:
        if not any("CUDA" in device.backend for device in made.devices()):
            pytest.skip("there is no CUDA card")
        yield made


@pytest.fixture(params=["cupy", "torch"])
def library(request: pytest.FixtureRequest, card: ceria.TaskManager) -> Iterator[Library]:
    made = Library(pytest.importorskip(request.param))
    with made.new_stream():
        yield made


def test_arrays_pass_both_ways_in_stream_order_with_no_copy(card: ceria.TaskManager, library: Library) -> None:
    saxpy = card.kernel(source=CUDA_SOURCE, name="saxpy")
    x, y = library.full((LARGE,), 1), library.full((LARGE,), 0)
    buffer = card.adopt(y)
    expected = 0
    for step in range(1, 9):
        x += 1
        for _ in range(4):
            saxpy.spawn(1, in_(x), inout(buffer), ndrange=LARGE)
        out = library.module.from_dlpack(buffer)
        out *= 2
        assert library.address(out) == library.address(y)
        del out
        expected = 2 * (expected + 4 * (1 + step))
    saxpy.spawn(1, in_(x), inout(buffer), ndrange=LARGE).wait()
    assert float(y.min()) == float(y.max()) == expected + 9
    stats = card.stats()
    assert stats.bytes_uploaded == stats.bytes_downloaded == stats.bytes_copied == 0


def test_a_buffer_goes_out_and_outlives_its_manager(card: ceria.TaskManager, library: Library) -> None:
    grid = card.allocate((4, 3), "f4")
    card.kernel(source=CUDA_SOURCE, name="number").spawn(overwrite(grid), ndrange=12)
    with library.new_stream():
        rows = library.module.from_dlpack(grid[1:3])
        assert rows.tolist() == [[3, 4, 5], [6, 7, 8]]
    card.close()
    rows += 10
    del rows
    assert grid.read()[:, 0].tolist() == [0, 13, 16, 9]


def test_slices_that_overlap_are_ordered_and_tiles_are_packed(card: ceria.TaskManager, library: Library) -> None:
    saxpy, number = (card.kernel(source=CUDA_SOURCE, name=name) for name in ("saxpy", "number"))
    a, serial = library.full((6, 8), 1), np.ones((6, 8), "f4")
    number.spawn(overwrite(a[1:3, 2:6]), ndrange=8)
    serial[1:3, 2:6] = np.arange(8).reshape(2, 4)
    saxpy.spawn(2, in_(a[2]), inout(a[5]), ndrange=8)
    serial[5] += 2 * serial[2]
    card.function(fill).spawn(inout(a[0:2, 0]), 9)
    serial[0:2, 0] = 9
    saxpy.spawn(1, in_(a[0:2]), ceria.reduce(a[4:6], "sum"), ndrange=16)
    serial[4:6] += serial[0:2]
    card.wait_all()
    assert a.tolist() == serial.tolist()
    assert card.adopt(a.T).read().tolist() == serial.T.tolist()


def test_an_array_on_a_card_is_refused_with_the_cause(card: ceria.TaskManager, library: Library) -> None:
    number = card.kernel(source=CUDA_SOURCE, name="number")
    with pytest.raises(ceria.ArgumentError, match="range of 4 float64"):
        number.spawn(overwrite(library.full((4,), 0, "float64")), ndrange=4).wait()
    a = library.full((8,), 0)
    half = card.adopt(a[:4])
    with pytest.raises(ceria.UsageError, match="adopt the whole array first"):
        number.spawn(overwrite(a), ndrange=8)
    assert half.shape == (4,)
