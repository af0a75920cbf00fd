"""Starts a program on several ranks of this machine, whatever its cores and whoever the user."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
from program import NO_OPENCL, SCRATCH, TWO_DEVICES, TestCase, environment, run, take_path

__all__ = ["BUILD", "IS_OPEN_MPI", "NO_OPENCL", "OPEN_MPI", "SCRATCH", "TWO_DEVICES"]
__all__ += ["TestCase", "environment", "mpirun", "run"]

BUILD = take_path("BUILD_FOLDER")

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # Else a job that fails takes seconds to end, and mpirun adds its own lines to the program's.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_orte_execute_quiet": "1",
    # Shared memory is all that one machine needs, and probing for networks takes longer than most tests.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    # Two tests at once would race to make and remove one folder.
    "OMPI_MCA_orte_tmpdir_base": str(SCRATCH),
}

IS_OPEN_MPI = b"open-mpi" in subprocess.run(["mpirun", "--version"], capture_output=True, check=True).stdout
CORES = len(
    {Path(f"/sys/devices/system/cpu/cpu{i}/topology/thread_siblings_list").read_text() for i in os.sched_getaffinity(0)}
)


def mpirun(ranks: int, command: Iterable[object], env: Mapping[str, object] = NO_OPENCL, **streams: object) -> Any:
    # Once Open MPI 5 may oversubscribe it binds no rank, which would hide its default from the tests.
    crowded = {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"} if ranks > CORES else {}
    return run(["mpirun", "-n", str(ranks), *map(str, command)], {**OPEN_MPI, **crowded, **env}, **streams)
