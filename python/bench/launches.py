"""Compares the rate of small kernels through Ceria with that through CuPy or PyOpenCL, on the same device.

Each task is `y += a * x` on 256 floats. A row gives the median of its rounds, in microseconds a task from the first
launch to the last result, and every round's results are checked.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import ceria

SIZE = 256
PAIRS = 250  # Independent tasks go round this many pairs of arrays, and a chain stays on one.
STEP = 50  # The tasks in a recorded step.
OPENCL = """kernel void saxpy(float a, global const float* x, global float* y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}"""
CUDA = """extern "C" __global__ void saxpy(float a, const float* x, float* y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}"""
ONE = np.float32(1)

Host = NDArray[np.float32]
Pairs = Sequence[tuple[Any, Any]]


class Library(Protocol):
    def to_device(self, array: Host) -> Any: ...
    def to_host(self, array: Any) -> Host: ...
    def launch_resident(self, pairs: Pairs) -> None: ...
    def launch_from_host(self, pairs: Pairs) -> None: ...
    def finish(self) -> None: ...


class Ceria:
    def __init__(self, manager: ceria.TaskManager, source: str) -> None:
        self.manager = manager
        self.saxpy = manager.kernel(source=source, name="saxpy")
        manager.warm_up()

    def to_device(self, array: Host) -> ceria.Buffer:
        return self.manager.buffer(array)

    def to_host(self, array: ceria.Buffer) -> Host:
        return array.read().copy()

    def launch_resident(self, pairs: Pairs) -> None:
        for x, y in pairs:
            self.saxpy.spawn(1.0, ceria.in_(x), ceria.inout(y), ndrange=SIZE)

    launch_from_host = launch_resident

    def record(self, pairs: Pairs) -> Callable[[], object]:
        return self.manager.record(lambda: self.launch_resident(pairs)).spawn

    def finish(self) -> None:
        self.manager.wait_all()


class CuPy:
    def __init__(self) -> None:
        import cupy

        self.cupy = cupy
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.saxpy = cupy.RawKernel(CUDA, "saxpy")
        self.x, self.y = cupy.empty(SIZE, "f4"), cupy.empty(SIZE, "f4")

    def to_device(self, array: Host) -> Any:
        return self.cupy.asarray(array)

    def to_host(self, array: Any) -> Host:
        return np.asarray(array.get())

    def launch_resident(self, pairs: Pairs) -> None:
        for x, y in pairs:
            self.saxpy((1,), (SIZE,), (ONE, x, y))

    def launch_from_host(self, pairs: Pairs) -> None:
        for x, y in pairs:
            self.x.set(x)
            self.y.set(y)
            self.saxpy((1,), (SIZE,), (ONE, self.x, self.y))
            self.y.get(out=y)

    def record(self, pairs: Pairs) -> Callable[[], object]:
        self.stream.begin_capture()
        self.launch_resident(pairs)
        return functools.partial(self.stream.end_capture().launch, self.stream)

    def finish(self) -> None:
        self.stream.synchronize()


class PyOpenCl:
    def __init__(self, device_name: str) -> None:
        import pyopencl as cl

        self.cl = cl
        device = next(
            one for platform in cl.get_platforms() for one in platform.get_devices() if one.name == device_name
        )
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.saxpy = cl.Program(self.context, OPENCL).build().saxpy
        self.saxpy.set_scalar_arg_dtypes([np.float32, None, None])
        self.x, self.y = (self.to_device(np.zeros(SIZE, "f4")) for _ in range(2))

    def to_device(self, array: Host) -> Any:
        return self.cl.Buffer(self.context, self.cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def to_host(self, array: Any) -> Host:
        result = np.empty(SIZE, np.float32)
        self.cl.enqueue_copy(self.queue, result, array)
        return result

    def launch_resident(self, pairs: Pairs) -> None:
        for x, y in pairs:
            self.saxpy(self.queue, (SIZE,), None, ONE, x, y)

    def launch_from_host(self, pairs: Pairs) -> None:
        # Dropping the event of a copy waits for it, so they are all kept.
        copy, queue, events = self.cl.enqueue_copy, self.queue, list[object]()
        for x, y in pairs:
            events += copy(queue, self.x, x, is_blocking=False), copy(queue, self.y, y, is_blocking=False)
            self.saxpy(queue, (SIZE,), None, ONE, self.x, self.y)
            events.append(copy(queue, y, self.y, is_blocking=False))

    def finish(self) -> None:
        self.queue.finish()


def repeat(call: Callable[[], object], times: int) -> None:
    for _ in range(times):
        call()


class Trial:
    """One library's part in one row."""

    def __init__(self, library: Library, data: str, width: int, tasks: int) -> None:
        self.library, self.tasks, self.rounds = library, tasks, 0
        self.is_resident = data != "NumPy arrays"
        place = library.to_device if self.is_resident else np.copy
        self.pairs = [(place(np.ones(SIZE, "f4")), place(np.zeros(SIZE, "f4"))) for _ in range(width)]
        launch = library.launch_resident if self.is_resident else library.launch_from_host
        self.launch: Callable[[], object] = functools.partial(launch, self.pairs * (tasks // width))
        if data == "A recorded step":
            assert isinstance(library, Ceria | CuPy)
            library.finish()
            replay = library.record(self.pairs * (STEP // width))
            self.launch = functools.partial(repeat, replay, tasks // STEP)

    def time_round(self) -> float:
        start = time.perf_counter()
        self.launch()
        self.library.finish()
        seconds = time.perf_counter() - start
        self.rounds += 1
        for _, y in self.pairs:
            result = self.library.to_host(y) if self.is_resident else y
            if np.any(result != self.rounds * self.tasks // len(self.pairs)):
                raise SystemExit(f"{type(self.library).__name__} gave a wrong result")
        return seconds / self.tasks * 1e6


def print_row(libraries: Sequence[Library], data: str, width: int, tasks: int, rounds: int) -> None:
    trials = [Trial(library, data, width, tasks) for library in libraries]
    # The libraries take turns, and the first round only warms them up.
    times = [[trial.time_round() for trial in trials] for _ in range(rounds + 1)][1:]
    own, peer = (statistics.median(column) for column in zip(*times, strict=True))
    shape = "chained" if width == 1 else "independent"
    print(f"| {data}, {shape} | {own:.2f} | {peer:.2f} | {peer / own:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["cupy", "pyopencl"])
    parser.add_argument("--tasks", type=int, default=20_000, help=f"in a round, a multiple of {PAIRS}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--devices", help="the setting that chooses one device, such as opencl:cpu")
    options = parser.parse_args()
    if options.tasks <= 0 or options.tasks % PAIRS != 0 or options.rounds <= 0:
        parser.error(f"it needs at least one round, and a positive multiple of {PAIRS} tasks")

    on_cuda = options.peer == "cupy"
    with ceria.TaskManager(devices=options.devices or ("cuda" if on_cuda else "opencl")) as manager:
        if len(devices := manager.devices()) != 1:
            raise SystemExit(f"it needs one device, and has found {len(devices)}: choose with --devices")
        peer: Library = CuPy() if on_cuda else PyOpenCl(devices[0].name)
        libraries = Ceria(manager, CUDA if on_cuda else OPENCL), peer
        print(f"{devices[0].name}\n\n| µs a task | Ceria | {options.peer} | Ratio |\n|---|---|---|---|")
        rows = [("Resident arrays", PAIRS, options.tasks), ("NumPy arrays", PAIRS, options.tasks)]
        if on_cuda:
            rows.append(("A recorded step", STEP, 10 * options.tasks))  # Its rounds would be too short to time.
        for data, width, tasks in rows:
            for pairs in (width, 1):
                print_row(libraries, data, pairs, tasks, options.rounds)


if __name__ == "__main__":
    main()
