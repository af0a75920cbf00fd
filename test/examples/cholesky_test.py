#!/usr/bin/env python3
"""Runs cholesky on small matrices, each against LAPACK's factor of the whole."""

import re
import sys
import unittest

sys.dont_write_bytecode = True
from program import NO_OPENCL, TWO_DEVICES, TestCase, run, take_path, total

CHOLESKY = take_path("CHOLESKY")


def tasks_run(result, worker):
    return sum(map(int, re.findall(rf"^{worker}\(\d+\): tasks=(\d+)", result.stderr.decode(), re.MULTILINE)))


class CholeskyCase(TestCase):
    def check_output(self, result):
        figures = re.fullmatch(r"residual (\S+)\nGFLOP/s (\S+)\n", self.succeeded(result))
        self.assertLess(float(figures[1]), 1e-14)
        self.assertGreater(float(figures[2]), 0)

    def factor(self, size, tile, on, env=None, tasks="tiles"):
        options = ["--size", str(size), "--tile", str(tile), "--on", on, "--tasks", tasks]
        result = run([CHOLESKY, *options, "--verify", "--stats"], env)
        self.check_output(result)
        self.assertLess(float(re.search(r"verified against LAPACK, to (\S+)", result.stderr.decode())[1]), 1e-14)
        return result


class Cpu(CholeskyCase):
    def test_it_runs_with_no_arguments_and_no_device(self):
        result = run([CHOLESKY], NO_OPENCL)
        self.check_output(result)
        self.assertRegex(result.stderr.decode(), r"4096 x 4096 .* s on \d+ CPU worker")

    def test_whole_ragged_and_single_tiles(self):
        for size, tile, tasks in [(1, 16, 1), (15, 16, 1), (17, 16, 4), (256, 64, 20), (301, 37, 165), (301, 203, 4)]:
            with self.subTest(size=size, tile=tile):
                self.assertEqual(tasks_run(self.factor(size, tile, "cpu"), "cpu"), tasks)

    def test_whole_ragged_and_single_columns(self):
        for size, tile, tasks in [(1, 16, 1), (17, 16, 4), (256, 64, 13), (301, 37, 53)]:
            with self.subTest(size=size, tile=tile):
                self.assertEqual(tasks_run(self.factor(size, tile, "cpu", tasks="columns"), "cpu"), tasks)

    def test_the_shared_options(self):
        self.check_shared_options(CHOLESKY, "--size", "40")

    def test_a_size_past_the_limits_is_refused(self):
        for option, value in [("--size", "0"), ("--size", "32769"), ("--tile", "8"), ("--tile", "4097")]:
            self.refused(run([CHOLESKY, option, value]), 2, option, value)


class Devices(CholeskyCase):
    def test_a_device_runs_all_but_the_diagonal_factors(self):
        for zero_copy in "01":
            with self.subTest(zero_copy=zero_copy):
                result = self.factor(70, 19, "gpu", {"CERIA_ZERO_COPY": zero_copy})
                self.assertEqual((tasks_run(result, "cpu"), tasks_run(result, "gpu")), (4, 16))

    def test_a_device_solves_with_inverses_that_were_made_by_halves(self):
        self.assertEqual(tasks_run(self.factor(150, 139, "gpu"), "gpu"), 2)

    def test_two_devices_with_room_for_a_few_tiles(self):
        env = {**TWO_DEVICES, "CERIA_ZERO_COPY": "0", "CERIA_DEVICE_MEMORY": "64K"}
        self.assertGreater(total("evictions", self.factor(230, 19, "gpu", env)), 0)

    def test_an_opencl_device_takes_no_columns(self):
        opencl = {"CERIA_DEVICES": "opencl"}
        self.refused(run([CHOLESKY, "--on", "gpu", "--tasks", "columns"], opencl), 1, "--tasks tiles")
        self.assertEqual(tasks_run(self.factor(70, 19, "any", opencl, "columns"), "cpu"), 13)

    def test_any_is_right_wherever_the_tasks_ran(self):
        result = self.factor(150, 19, "any", {"CERIA_ZERO_COPY": "0"})
        self.assertEqual(tasks_run(result, "cpu") + tasks_run(result, "gpu"), 120)


unittest.main()
