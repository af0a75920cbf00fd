#!/usr/bin/env python3
"""The project's kernels, in the rewritten form that Ceria launches, draw no report from Oclgrind."""

import unittest
from pathlib import Path

import pictures
import program

PROGRAM = program.take_path("PROGRAM")
HERE = Path(__file__).resolve().parent
ON_DEVICE = ["--on", "gpu"]
VERIFIED = [*ON_DEVICE, "--verify"]
CHECKS = ["--check-api", "--data-races", "--uninitialized"]


class Case(program.TestCase):
    def reports(self, *arguments, checks=CHECKS):
        log = program.SCRATCH / "oclgrind.log"
        log.unlink(missing_ok=True)
        # The race detector's time for a launch grows with the device memory in use.
        settings = {"CERIA_DEVICE_MEMORY": "1M", "CERIA_DEVICES": None, "CERIA_FUSE": None, "CERIA_CHECK": None}
        result = program.run(["oclgrind", "--log", log, "--max-errors", "200", *checks, PROGRAM, *arguments], settings)
        self.succeeded(result)
        self.assertIn(b"Oclgrind Simulator", result.stderr)
        return log.read_text()

    def check_clean(self, *arguments, **settings):
        self.assertEqual(self.reports(*arguments, **settings), "")


class Kernels(Case):
    def test_folds(self):
        self.check_clean()

    def test_bench(self):
        kernels = ["nothing:v", "advance:pv", "transform:pp", "churn:ppv", "scramble:pv"]
        self.check_clean(HERE.parents[1] / "kernels" / "bench.cl", *kernels)

    def test_faults_are_reported(self):
        for kernel, report in {
            "race": "Write-write data race at global",
            "missing_barrier": "data race at local",
            "unset_local": "Uninitialized value",
            "past_the_end": "Invalid write",
        }.items():
            self.assertIn(report, self.reports(HERE / "faults.cl", f"{kernel}:pv"))


class Examples(Case):
    """Each test takes its own example as PROGRAM."""

    def test_twice(self):
        self.check_clean()

    def test_word_count(self):
        (program.SCRATCH / "text").write_text("some words\n" * 700)
        # With --uninitialized, Oclgrind 21.10 crashes on a vector that is put together from parts of another.
        self.check_clean(*ON_DEVICE, "--stats", "--chunk", "1000", "text", checks=["--check-api", "--data-races"])

    def test_bitonic_sort(self):
        # Just over one tile, which takes all three kernels.
        self.check_clean(*VERIFIED, "--count", "4100", "-o", "sorted")

    def test_fft_filter(self):
        (program.SCRATCH / "in.png").write_bytes(pictures.png([[(x * y,) for x in range(12)] for y in range(9)]))
        # With --uninitialized, Oclgrind 21.10 refuses the `freeze` instruction that its optimiser makes here.
        self.check_clean(*VERIFIED, "in.png", checks=[*CHECKS, "--build-options", "-cl-opt-disable"])

    def test_pi(self):
        self.check_clean(*VERIFIED, "--samples", "4000", "--task-size", "700")

    def test_heat(self):
        self.check_clean(*VERIFIED, "--width", "20", "--height", "12", "--steps", "2", "--strips", "3")

    def test_conjugate_gradient(self):
        # Each block of rows has two work-groups. The matrix has two eigenvalues, so two iterations solve it.
        entries = "".join(f"{i} {i} 2\n{i + 1} {i} 1\n{i + 1} {i + 1} 3\n" for i in range(1, 600, 2))
        banner = "%%MatrixMarket matrix coordinate real symmetric"
        (program.SCRATCH / "a.mtx").write_text(f"{banner}\n600 600 900\n{entries}")
        self.check_clean(*VERIFIED, "--blocks", "2", "--iterations", "2", "a.mtx")

    def test_write_through(self):
        self.check_clean(*VERIFIED)

    def test_divergence(self):
        # --quick runs the first and last of the thousand work-groups that time the branches.
        self.check_clean(*ON_DEVICE, "--spins", "1000", "--timeout", "200000", checks=[*CHECKS, "--quick"])

    def test_cholesky(self):
        self.check_clean(*VERIFIED, "--size", "32", "--tile", "16")


if __name__ == "__main__":
    unittest.main()
