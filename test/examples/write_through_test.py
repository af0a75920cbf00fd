#!/usr/bin/env python3
"""Tests the write_through example."""

import sys
import unittest

sys.dont_write_bytecode = True
from program import NO_OPENCL, WAYS, TestCase, run, run_on, take_path, total

WRITE_THROUGH = take_path("WRITE_THROUGH")
COPYING = WAYS[1]
ONE_DEVICE = {"CERIA_DEVICES": "0"}


def lines_for(kinds, times=2):
    steps = [kind for kind in kinds for _ in range(times)]
    return [f"step {count} on {kind}: the host sees {count}" for count, kind in enumerate(steps, 1)]


class WriteThrough(TestCase):
    def test_the_host_sees_each_step_of_each_kind_of_worker(self):
        kinds = {"cpu": ["cpu", "io"], "gpu": ["gpu(0)"], "any": ["cpu", "io", "gpu(0)"]}
        for way in WAYS:
            with self.subTest(way=way):
                result = run_on(way, WRITE_THROUGH, "--verify", env=ONE_DEVICE)
                self.assertEqual(self.succeeded(result).splitlines(), lines_for(kinds[way[0]]))

    def test_two_devices(self):
        two = {"POCL_DEVICES": "pthread pthread", "CERIA_DEVICES": "cpu"}
        result = run_on(COPYING, WRITE_THROUGH, env=two)
        self.assertEqual(self.succeeded(result).splitlines(), lines_for(["gpu(0)", "gpu(1)"]))

    def test_the_counter_goes_up_once_and_comes_down_at_every_step(self):
        result = run_on(COPYING, WRITE_THROUGH, "--times=50", "--stats", env=ONE_DEVICE)
        self.assertEqual(self.succeeded(result).splitlines(), lines_for(["gpu(0)"], 50))
        self.assertEqual((total("bytes_uploaded", result), total("bytes_downloaded", result)), (4, 4 * 50))

    def test_without_it_the_host_falls_behind_until_the_last_step(self):
        result = run_on(COPYING, WRITE_THROUGH, "--times=50", "--write-back", "--verify", env=ONE_DEVICE)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"the host saw a wrong count", result.stderr)
        self.assertTrue(result.stdout.endswith(b"step 50 on gpu(0): the host sees 50\n"))

    def test_without_a_device_the_host_workers_count(self):
        self.assertEqual(self.succeeded(run([WRITE_THROUGH], NO_OPENCL)).splitlines(), lines_for(["cpu", "io"]))

    def test_the_shared_options_and_77_for_no_worker(self):
        self.check_shared_options(WRITE_THROUGH, status_without_device=77)


unittest.main()
