"""Errors of the library's, of the package's and of a task's function."""

import gc
import pickle
import sys
import time
import weakref
from typing import Any

import numpy as np
import pytest

import ceria
from ceria import in_, inout
from kernels import fail, fill


def test_a_wrong_dtype_names_the_python_line_and_the_parameter(saxpy: ceria.Command) -> None:
    line = sys._getframe().f_lineno + 2
    with pytest.raises(ceria.ArgumentError) as caught:
        saxpy.spawn(1, in_(np.zeros(4)), inout(np.zeros(4, "f4")), ndrange=4).wait()
    assert f'task "saxpy" (test_errors.py:{line}): argument 2 is a range of 4 float64' in str(caught.value)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ceria.ArgumentError)


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        ("text", {}, "argument 1: a kernel's value is a number"),
        (np.zeros(1), {}, "argument 1: an array or a Buffer needs a mode"),
        (2**64, {}, "must fit in 64 bits"),
        (np.datetime64("2020-01-01"), {}, "dtype datetime64"),
        (1e300, {}, "does not fit"),
        (1, {"ndrange": None}, "needs an ND-range"),
        (1, {"ndrange": -1}, "negative"),
        (1, {"ndrange": 2.5}, "ndrange takes one to three integers, not 2.5"),
        (1, {"ndrange": (1, 1, 1, 1)}, "one to three integers"),
        (1, {"local": 3}, "does not divide"),
        (1, {"where": "gpu"}, "'gpu' is no place"),
        (1, {"priority": "high"}, "priority takes an integer"),
        (1, {"wait_for": [None]}, "wait_for takes a task"),
        (1, {"group": 1}, "group takes a TaskGroup"),
        (1, {"name": 1}, "name takes a string"),
    ],
)
def test_bad_values_and_options_are_refused(
    saxpy: ceria.Command, value: object, options: dict[str, Any], cause: str, capfd: pytest.CaptureFixture[str]
) -> None:
    x = np.zeros(8, "f4")
    with pytest.raises(ceria.ArgumentError, match=cause):
        saxpy.spawn(value, in_(x[:4]), inout(x[4:]), **{"ndrange": 4, **options}).wait()
    assert "never spawned" not in capfd.readouterr().err


def test_each_error_of_the_library_has_its_class(manager: ceria.TaskManager) -> None:
    async def later() -> None: ...

    with pytest.raises(ceria.BuildError, match=r"absent\.cl"):
        manager.kernel(file="absent.cl", name="k")
    with pytest.raises(ceria.BuildError, match="undeclared"):
        manager.kernel(source="kernel void k() { x = 1; }", name="k").spawn(ndrange=1).wait()
    with pytest.raises(ceria.NoWorker, match="no kernel"):
        manager.function(int).spawn(where=ceria.GPU_ANY)
    with pytest.raises(ceria.Timeout):
        manager.function(time.sleep).spawn(0.05, timeout=0.001).wait()
    with pytest.raises(ceria.ArgumentError, match="not complex128"):
        ceria.reduce(np.zeros(1, complex), "sum")
    with pytest.raises(ceria.UsageError, match="runs none of its body"):
        manager.function(later)
    with pytest.raises(ceria.UsageError, match="cpu_workers cannot be -1"):
        ceria.TaskManager(cpu_workers=-1)
    with ceria.TaskManager() as other, pytest.raises(ceria.UsageError, match="another manager"):
        other.function(int).spawn(group=manager.group())
    with pytest.raises(ceria.UsageError, match="has been closed"):
        other.wait_all()


def test_a_functions_exception_reaches_the_waiter_and_skips_its_readers(manager: ceria.TaskManager) -> None:
    x = np.zeros(4)
    manager.function(fail).spawn(inout(x))
    reader = manager.function(fill).spawn(inout(x))
    with pytest.raises(ceria.Skipped, match="ValueError: the input is sour") as skipped:
        reader.wait()
    assert isinstance(skipped.value.__cause__, ValueError)
    with pytest.raises(ValueError, match=r'(?s)task "fail" \(test_errors\.py:\d+\).*kernels\.py", line \d+, in fail'):
        manager.wait_all()
    assert [type(failure.error) for failure in manager.failures()][:1] == [ValueError]
    assert not x.any()


class CodedError(Exception):
    def __init__(self, *, code: int) -> None:
        super().__init__(f"code {code}")
        self.code = code


@pytest.mark.parametrize(
    "error",
    [
        CodedError(code=5),
        FileNotFoundError(2, "No such file", "a.txt"),
        np.exceptions.AxisError(3, 2),
        np.exceptions.AxisError("plain"),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
        ExceptionGroup("two", [KeyError(1), KeyError(2)]),
        SystemExit(3),
    ],
    ids=repr,
)
def test_an_exception_keeps_its_type_text_and_fields(manager: ceria.TaskManager, error: BaseException) -> None:
    def throw() -> None:
        raise error

    with pytest.raises(type(error)) as caught:
        manager.function(throw).spawn().wait()
    assert str(caught.value) == str(error)
    for field in ["args", "code", "errno", "filename", "axis", "exceptions"]:
        assert getattr(caught.value, field, None) == getattr(error, field, None)


def test_a_caught_error_does_not_keep_the_frames_that_saw_it(manager: ceria.TaskManager) -> None:
    def catch() -> weakref.ref[Any]:
        local = np.zeros(1)
        task = manager.function(fail).spawn(local.view)
        with pytest.raises(ValueError, match="sour"):
            task.wait()
        return weakref.ref(local)

    alive = catch()
    gc.collect()
    assert alive() is None


def test_an_unseen_error_is_raised_by_the_end_of_the_block_or_joins_the_one_that_leaves_it() -> None:
    with pytest.raises(ValueError, match="sour"), ceria.TaskManager() as manager:
        manager.function(fail).spawn()
    with pytest.raises(KeyError, match="A task failed too, with ValueError"), ceria.TaskManager() as manager:
        manager.function(fail).spawn()
        raise KeyError


def test_a_dropped_group_reports_its_error(manager: ceria.TaskManager, monkeypatch: pytest.MonkeyPatch) -> None:
    reported: list[Any] = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    manager.function(fail).spawn(group=manager.group())
    assert reported == [ValueError]


def test_a_manager_cannot_be_closed_from_within(manager: ceria.TaskManager) -> None:
    with pytest.raises(ceria.UsageError, match="would wait for itself"):
        manager.function(manager.close).spawn().wait()
    with pytest.raises(ceria.UsageError, match="would wait for itself"):
        manager.record(manager.close)
