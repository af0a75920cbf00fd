"""Runs seeded random programs, and compares each with the same steps in NumPy, one at a time.

MODEL_SEED sets the first seed and MODEL_PROGRAMS the count.
"""

import functools
import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import ceria
from kernels import SOURCE, Array

SHAPE = (4, 6, 8)
ARRAYS = 4  # The first half are lent, and the others are Buffers.
FIRST_SEED = int(os.environ.get("MODEL_SEED", "0"))
PROGRAMS = int(os.environ.get("MODEL_PROGRAMS", "40"))


def stir(by: int, source: Array, target: Array) -> None:
    target[...] = 3 * target + source + by


def put(by: int, source: Array, target: Array) -> None:
    target[...] = source ^ by


def add(by: int, source: Array, target: Array) -> None:
    target += source * by


# Each function, with a mode for its target. The kernel of its name does the same.
OPERATIONS: list[tuple[Callable[[int, Array, Array], None], Callable[[object], ceria.Argument]]] = [
    (stir, ceria.inout),
    (put, ceria.overwrite),
    (add, ceria.commute),
    (add, lambda target: ceria.reduce(target, "sum")),
]


@dataclass
class Step:
    function: Callable[[int, Array, Array], None]
    mode: Callable[[object], ceria.Argument]
    by: int
    source: tuple[int, tuple[slice, ...]]
    target: tuple[int, tuple[slice, ...]]
    where: ceria.Where

    def ends(self, arrays: list[Any]) -> tuple[Any, Any]:
        return arrays[self.source[0]][self.source[1]], arrays[self.target[0]][self.target[1]]


def random_step(dice: random.Random) -> Step:
    sizes = [dice.choice([1, whole, dice.randint(1, whole)]) for whole in SHAPE]

    def cut() -> tuple[slice, ...]:
        starts = [dice.randint(0, whole - size) for whole, size in zip(SHAPE, sizes, strict=True)]
        return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))

    source, target = dice.sample(range(ARRAYS), 2)
    where = dice.choice([ceria.ANY, ceria.CPU_ANY, ceria.GPU_ANY, ceria.GPU_ANY, ceria.IO_ANY])
    return Step(*dice.choice(OPERATIONS), dice.randrange(1000), (source, cut()), (target, cut()), where)


def spawn_all(steps: list[Step], commands: dict[Any, ceria.Command], arrays: list[Any]) -> None:
    for step in steps:
        source, target = step.ends(arrays)
        arguments = step.by, ceria.in_(source), step.mode(target)
        commands[step.function].spawn(*arguments, ndrange=target.size, local=1, where=step.where)


@pytest.mark.parametrize("zero_copy", [False, True])
def test_random_programs_give_the_result_of_a_serial_run(zero_copy: bool) -> None:
    with ceria.TaskManager(cpu_workers=3, zero_copy=zero_copy) as manager:
        commands = {one: manager.kernel(source=SOURCE, name=one.__name__, cpu=one) for one in (stir, put, add)}
        for seed in range(FIRST_SEED, FIRST_SEED + PROGRAMS):
            dice = random.Random(seed)
            expected = list(np.random.default_rng(seed).integers(2**32, size=(ARRAYS, *SHAPE), dtype="u4"))
            arrays: list[Any] = [a.copy() if i < ARRAYS // 2 else manager.buffer(a) for i, a in enumerate(expected)]
            for _ in range(5):
                steps = [random_step(dice) for _ in range(dice.randint(1, 20))]
                spawn = functools.partial(spawn_all, steps, commands, arrays)
                replays = dice.choice([0, 0, 1, 3])
                run = manager.record(spawn).spawn if replays else spawn
                for _ in range(max(replays, 1)):
                    run()
                    for step in steps:
                        step.function(step.by, *step.ends(expected))
                if dice.random() < 0.3:
                    assert np.array_equal(arrays[-1][1].read(), expected[-1][1]), f"seed {seed}"
                    arrays[-1][2].write()[...] = expected[-1][2] = seed
            manager.wait_all()
            results = [array.read() if isinstance(array, ceria.Buffer) else array for array in arrays]
            assert np.array_equal(results, expected), f"seed {seed}"
