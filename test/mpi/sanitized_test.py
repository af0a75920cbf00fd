#!/usr/bin/env python3
"""Runs the model and the cases of a build with a sanitizer. tools/sanitize sets the sanitizers' options."""

import os
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from ranks import BUILD, NO_OPENCL, mpirun  # noqa: E402

HERE = Path(__file__).resolve().parent
PROGRAMS = int(os.environ.get("MODEL_PROGRAMS", 100)) // 10 + 1

SETTINGS = {**NO_OPENCL, "LSAN_OPTIONS": f"suppressions={HERE / 'leaks.supp'}:print_suppressions=0"}
BESIDE_OTHER_CALLS = {"TSAN_OPTIONS": f"{os.environ.get('TSAN_OPTIONS', '')}:suppressions={HERE / 'races.supp'}"}


class Sanitized(unittest.TestCase):
    def passes(self, ranks: int, *arguments: object, **settings: str) -> None:
        result = mpirun(ranks, [BUILD / "test/mpi/mpi_test", *arguments], {**SETTINGS, **settings})
        self.assertEqual((result.returncode, result.stdout.count(b"passed\n")), (0, ranks), result.stderr.decode())

    def test_the_model(self) -> None:
        self.passes(4, "model", 0, PROGRAMS)

    def test_the_cases(self) -> None:
        self.passes(2, "cases", **BESIDE_OTHER_CALLS)
        self.passes(4, "cases", "along_")

    def test_clusters_that_end_with_mpi(self) -> None:
        self.passes(2, "static")
        # After MPI_Finalize, Open MPI's leaks can no longer be told from others.
        self.passes(2, "serialized", LSAN_OPTIONS="detect_leaks=0")
        self.passes(2, "multiple", LSAN_OPTIONS="detect_leaks=0", **BESIDE_OTHER_CALLS)


unittest.main()
