#!/usr/bin/env python3
"""Tests the twice example, or its C twin."""

import sys
import unittest

sys.dont_write_bytecode = True
from program import NO_OPENCL, TestCase, run, take_path

TWICE = take_path("TWICE")


class Twice(TestCase):
    def test_both_forms_double_the_array(self):
        for zero_copy in "01":
            with self.subTest(zero_copy=zero_copy):
                result = run([TWICE], {"CERIA_ZERO_COPY": zero_copy, "CERIA_DEVICES": "opencl"})
                self.assertEqual(self.succeeded(result).splitlines(), [f"{x} -> {4 * x}" for x in range(1, 9)])
                if TWICE.name == "twice":
                    self.assertRegex(result.stderr.decode(), r"^twice: ran on .+ through OpenCL\n$")

    def test_without_a_device_it_fails_and_names_the_task(self):
        result = run([TWICE], NO_OPENCL)
        self.assertEqual((result.returncode, result.stdout), (1, b""))
        self.assertRegex(result.stderr.decode(), rf"^{TWICE.name}: .*twice\.cc?:\d+")

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            result = run([TWICE], stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"{TWICE.name}: standard output: No space left on device\n", result.stderr.decode())


unittest.main()
