#!/usr/bin/env python3
"""Runs the model, the cases and the examples on three hosts that have only TCP between them."""

import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True
import hosts  # noqa: E402

hosts.enter_own_namespaces()
# Only now, so that its scratch folder is one that ends with the namespaces.
import ranks  # noqa: E402

PROGRAM = ranks.BUILD / "test/mpi/mpi_test"
PROGRAMS = int(os.environ.get("MODEL_PROGRAMS", 100))

# docs/distributed.md promises that a job ends within these times, in seconds.
AFTER_KILL = 10
AFTER_TIMEOUT = 10
TIMEOUT = 4

SETTINGS = {
    **ranks.OPEN_MPI,
    **ranks.NO_OPENCL,
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_orte_execute_quiet": "0",
    # Each host takes all the machine's cores for its own.
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "CERIA_CPU_WORKERS": "1",
}


def on_hosts(*command: object) -> list[str]:
    options = ["--mca", "plm_rsh_agent", hosts.AGENT, "--host", ",".join(hosts.HOSTS), "--bind-to", "none"]
    return [str(word) for word in ["mpirun", *options, *command]]


class OnHosts(unittest.TestCase):
    delay = 0.0

    def setUp(self) -> None:
        self.enterContext(hosts.network(self.delay))


class Programs(OnHosts):
    model_programs = PROGRAMS // 2 + 1

    def output_of(self, *command: object) -> str:
        """Checks that it succeeds, and returns all that it has written."""
        result = ranks.run(on_hosts(*command), SETTINGS)
        output = str((result.stdout + result.stderr).decode())
        self.assertEqual(result.returncode, 0, output)
        return output

    def example(self, name: str) -> Path:
        program = Path(ranks.BUILD / f"examples/mpi/{name}_mpi/{name}_mpi")
        if not program.exists():
            self.skipTest(f"{name}_mpi was not built")
        return program

    def test_the_model(self) -> None:
        self.assertEqual(self.output_of(PROGRAM, "model", 0, self.model_programs).count("passed\n"), 3)

    def test_the_cases_of_messages(self) -> None:
        self.assertEqual(self.output_of(PROGRAM, "cases", "message").count("passed\n"), 3)

    def test_word_count(self) -> None:
        (ranks.SCRATCH / "text").write_bytes(b"one two\n" * 50_000)
        self.assertRegex(self.output_of(self.example("word_count"), "text"), r"\b50000 +100000 +400000 text\n")

    def test_heat(self) -> None:
        output = self.output_of(self.example("heat"), "--width", 300, "--height", 300, "--steps", 120, "--verify")
        self.assertIn("verified against a serial loop", output)
        # A rank is sent a third of two plates, and at least one row in each step.
        for host in hosts.HOSTS[1:]:
            self.assertGreater(hosts.bytes_received_by(host), (2 * 100 + 120) * 300 * 4)

    def test_cholesky(self) -> None:
        output = self.output_of(self.example("cholesky"), "--size", 500, "--tile", 100, "--verify")
        self.assertIn("verified against LAPACK", output)


class ProgramsWithDelay(Programs):
    delay = 0.005
    model_programs = PROGRAMS // 20 + 1

    def test_a_message_takes_the_delay(self) -> None:
        output = self.output_of(self.example("bench"), "--width", 10, "--rows", 3, "--rounds", 1, "--tasks", 0)
        # Each step needs a row of the step before from the next rank.
        (step,) = re.findall(r"^ +2 +(\S+)", output, re.MULTILINE)
        self.assertGreater(float(step) / 1e6, 0.9 * self.delay)


class Faults(OnHosts):
    def wait_until(self, what: str, holds: Callable[[], bool], deadline: float) -> None:
        while not holds():
            self.assertLess(time.monotonic(), deadline, f"{what}; the job has said: {self.log.read_text()}")
            time.sleep(0.05)

    def ends_after(self, fault: Callable[[], None], limit: float, launchers_delay: float = 0) -> str:
        """Checks that a running job fails within `limit` seconds of the fault, on every host. Returns what it says."""
        self.log = ranks.SCRATCH / self.id()
        settings = ranks.environment({**SETTINGS, "CERIA_MPI_TIMEOUT": str(TIMEOUT)})
        with self.log.open("wb") as log:
            job = subprocess.Popen(on_hosts(PROGRAM, "endless"), env=settings, stdin=subprocess.DEVNULL, stderr=log)
        self.addCleanup(job.wait)
        self.addCleanup(job.kill)
        self.wait_until("no start", lambda: self.log.read_text().count("running\n") == 3, time.monotonic() + 60)

        fault()
        deadline = time.monotonic() + limit
        self.wait_until("a rank is left", lambda: not any(map(rank_on, hosts.HOSTS)), deadline)
        self.wait_until("mpirun is left", lambda: job.poll() is not None, deadline + launchers_delay)
        self.assertNotEqual(job.returncode, 0)
        return str(self.log.read_text())

    def test_a_killed_rank_ends_the_job(self) -> None:
        said = self.ends_after(lambda: os.kill(rank_on(hosts.HOSTS[1])[0], signal.SIGKILL), AFTER_KILL)
        self.assertRegex(said, r"rank 1 .* exited on signal 9")

    def test_a_cut_between_two_ranks_ends_the_job(self) -> None:
        said = self.ends_after(lambda: hosts.part(*hosts.HOSTS[:2]), TIMEOUT + AFTER_TIMEOUT)
        self.assertRegex(said, f"ends the job: rank [01] has not answered for {TIMEOUT} s")

    def test_a_host_that_is_cut_off_ends_the_job(self) -> None:
        # Once the ranks have ended, mpirun calls its daemon on that host until TCP gives up, by default for 15 minutes.
        # This holds for the launcher's namespace alone, and mpirun sends nothing before the ranks end the job.
        retries = Path("/proc/sys/net/ipv4/tcp_retries2")
        self.addCleanup(retries.write_text, retries.read_text())
        retries.write_text("2")
        said = self.ends_after(lambda: hosts.cut_off(hosts.HOSTS[1]), TIMEOUT + AFTER_TIMEOUT, launchers_delay=30)
        self.assertIn(f"ends the job: rank 1 has not answered for {TIMEOUT} s", said)


def rank_on(host: str) -> list[int]:
    """The host's process of mpi_test, if it still has one."""
    return [process for process in hosts.processes_on(host) if hosts.name_of(process) == PROGRAM.name]


if not ranks.IS_OPEN_MPI:
    hosts.skip("it knows only how to have Open MPI start ranks on its hosts")
unittest.main()
