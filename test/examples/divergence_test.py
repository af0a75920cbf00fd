#!/usr/bin/env python3
"""Tests the divergence example. Only PoCL is asked to run past a timeout."""

import re
import sys
import unittest

sys.dont_write_bytecode = True
from program import WAYS, TestCase, run, run_on, take_path, with_changed_kernel

DIVERGENCE = take_path("DIVERGENCE")
CPU, COPYING = WAYS[:2]
POCL = {"CERIA_DEVICES": "cpu"}
FORMS = ["wait_then_act", "act_then_leave", "act_and_stay", "act_between_barriers"]


def rows_of(text):
    cells = (re.split(r"\s{2,}", line.strip()) for line in text.splitlines())
    return {row[0]: row[1:] for row in cells}


class Divergence(TestCase):
    def survey(self, way, *options):
        rows = rows_of(self.succeeded(run_on(way, DIVERGENCE, "--verify", *options, env=POCL)))
        for paths in "248":
            together, apart, cost = (float(cell.strip("msx ")) for cell in rows[paths])
            self.assertAlmostEqual(cost, apart / together, delta=0.05 * cost)
        return [rows[form] for form in FORMS]

    def test_threads_make_progress_in_every_form(self):
        self.assertEqual(self.survey(CPU, "--spins=1e6"), [["progress", "progress"]] * 4)

    def test_a_device_that_runs_the_items_one_by_one_needs_barriers(self):
        stall = "stalls: 63 of 64 gave up"
        expected = [["progress", stall], ["progress", stall], [stall, "stalls: 64 of 64 gave up"], ["progress"] * 2]
        self.assertEqual(self.survey(COPYING), expected)

    def test_a_timeout_names_the_kernel(self):
        result = run_on(COPYING, DIVERGENCE, "--spins=1e6", "--timeout=5", env=POCL)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr.decode(), r'^divergence: .*"wait_then_act".*\n$')

    def test_verify_notices_wrong_kernels(self):
        for old, new, cause in [("tickets) + 1", "tickets) + 2", "got ticket 2"), ("9 + path", "9", "on branch 1")]:
            with self.subTest(old=old):
                wrong = with_changed_kernel("divergence.cl", old, new)
                result = run_on(COPYING, DIVERGENCE, "--verify", env={**POCL, **wrong})
                self.assertEqual(result.returncode, 1)
                self.assertIn(cause, result.stderr.decode())

    def test_the_shared_options(self):
        self.check_shared_options(DIVERGENCE)

    def test_spins_stay_bounded(self):
        self.refused(run([DIVERGENCE, "--spins=1000001"]), 2, "--spins", "1000000")


unittest.main()
