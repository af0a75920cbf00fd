#!/usr/bin/env python3
"""Tests that the examples, which use Ceria well, get no advice. Their paths follow those of `ceria` and `traced`."""

import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from tracing import SETTINGS, TraceTest, new_path, run

EXAMPLES = [Path(path).resolve() for path in sys.argv[1:]]
ARGUMENTS = {"bitonic_sort": ["--count", "300000"], "heat": ["--steps", "600"],
             "pi": ["--samples", "3e6", "--task-size", "16384"]}


class Examples(TraceTest):
    def test_none_gets_advice(self):
        self.assertTrue(EXAMPLES)
        for example in EXAMPLES:
            for on, zero_copy in [("gpu", "0"), ("gpu", "1"), ("cpu", "1")]:
                with self.subTest(example=example.name, on=on, zero_copy=zero_copy):
                    path = new_path()
                    result = run([example, "--on", on, *ARGUMENTS.get(example.name, [])],
                                 {**SETTINGS, "CERIA_TRACE": str(path), "CERIA_ZERO_COPY": zero_copy})
                    self.assertEqual(result.returncode, 0, result.stderr)
                    # The solvers do wait now and then, and on a busy machine that can truly cost them.
                    advice = self.report(path).split(" Advice")[1].split(" - ")
                    self.assertEqual([text for text in advice[1:] if "drained the pipeline" not in text], [])


unittest.main(argv=sys.argv[:1])
