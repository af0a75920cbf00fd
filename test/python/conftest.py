"""What the tests of the Python package share."""

import os
import threading
from collections.abc import Iterator

import pytest

import ceria
from kernels import SOURCE


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Managers of one run share built programs, and the user's caches are left alone."""
    folder = tmp_path_factory.mktemp("caches")
    os.environ["CERIA_CACHE_DIR"] = str(folder / "ceria")
    os.environ.setdefault("POCL_CACHE_DIR", str(folder / "pocl"))
    os.environ.setdefault("CUDA_CACHE_PATH", str(folder / "cuda"))


@pytest.fixture
def manager() -> Iterator[ceria.TaskManager]:
    """Its device copies the data, as a GPU does."""
    with ceria.TaskManager(cpu_workers=2, zero_copy=False) as made:
        yield made


@pytest.fixture
def saxpy(manager: ceria.TaskManager) -> ceria.Command:
    return manager.kernel(source=SOURCE, name="saxpy")


@pytest.fixture
def gate(manager: ceria.TaskManager) -> Iterator[threading.Event]:
    """An event for tasks to wait on. It is set before the manager closes, also if the test fails."""
    event = threading.Event()
    yield event
    event.set()
