#!/usr/bin/env python3
"""Runs heat on small plates. Every worker must give the same bits, so outputs and pictures are compared whole."""

import re
import struct
import sys
import unittest
import zlib

sys.dont_write_bytecode = True
from program import NO_OPENCL, SCRATCH, TWO_DEVICES, TestCase, run, take_path, with_changed_kernel

HEAT = take_path("HEAT")
PICTURE = SCRATCH / "heat.png"
STAGED = {"CERIA_ZERO_COPY": "0"}


def plate(width, height, *options):
    return ["--width", str(width), "--height", str(height), *options]


def counters(result, name):
    line = re.search(rf"^{re.escape(name)}: (.*)$", result.stderr.decode(), re.MULTILINE)[1]
    return {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)}


def fields(result):
    return dict(line.split() for line in result.stdout.decode().splitlines())


class HeatCase(TestCase):
    def heat(self, options, env=None):
        PICTURE.unlink(missing_ok=True)
        result = run([HEAT, *options], env)
        self.succeeded(result)
        return result

    def same_as_cpu(self, options, on, env=None):
        """Returns the run on `on`, after comparing it with the serial loop and with the CPU workers."""
        expected = self.heat([*options, "--on", "cpu"]).stdout, PICTURE.read_bytes()
        result = self.heat([*options, "--on", on, "--verify", "--stats"], env)
        self.assertIn(b"verified", result.stderr)
        self.assertEqual((result.stdout, PICTURE.read_bytes()), expected)
        return result


class Cpu(HeatCase):
    def test_with_no_arguments_and_no_device_it_settles_and_writes_a_picture(self):
        result = fields(self.heat([], NO_OPENCL))
        self.assertEqual(result["settled"], "yes")
        self.assertTrue(0 < float(result["change"]) <= 1e-4 and 10 < float(result["mean"]) < 100)
        png = PICTURE.read_bytes()
        self.assertEqual((png[:8], struct.unpack(">II", png[16:24])), (b"\x89PNG\r\n\x1a\n", (384, 256)))
        self.assertEqual(len(zlib.decompress(png[41:-16])), 256 * (1 + 3 * 384))

    def test_it_reaches_the_exact_steady_state(self):
        # Of the 3 x 3 inner cells, three are heaters and one is the cold bar. The others solve five linear equations.
        cells = {(x, y): 10.0 for x in range(5) for y in range(5)}
        cells.update({(1, 2): 100.0, (3, 1): 90.0, (3, 3): 70.0})
        for _ in range(200):
            for x, y in [(1, 1), (2, 2), (3, 2), (1, 3), (2, 3)]:
                cells[x, y] = (cells[x - 1, y] + cells[x + 1, y] + cells[x, y - 1] + cells[x, y + 1]) / 4
        result = fields(self.heat(plate(5, 5, "--on", "cpu", "--tolerance", "0")))
        self.assertEqual((result["settled"], float(result["change"])), ("yes", 0))
        self.assertAlmostEqual(float(result["mean"]), sum(cells.values()) / 25, places=4)

    def test_strips_change_nothing(self):
        results = {self.same_as_cpu(plate(67, 45, "--strips", n), "cpu").stdout for n in ["1", "4", "1000"]}
        self.assertEqual(len(results), 1)

    def test_the_limit_on_steps_ends_a_run_that_has_not_settled(self):
        result = fields(self.same_as_cpu(plate(67, 45, "--steps", "137"), "cpu"))
        self.assertEqual((result["settled"], result["steps"]), ("no", "137"))

    def test_a_long_side_is_thinned_in_the_picture(self):
        self.same_as_cpu(plate(4097, 3, "--steps", "2"), "cpu")
        self.assertEqual(struct.unpack(">II", PICTURE.read_bytes()[16:24]), (1366, 1))

    def test_the_shared_options(self):
        self.check_shared_options(HEAT, *plate(20, 10))

    def test_each_mistake_gets_one_line_and_no_picture(self):
        PICTURE.unlink(missing_ok=True)
        for option, value in [("--width", "2"), ("--height", "32769"), ("--steps", "0"), ("--tolerance", "nan")]:
            self.refused(run([HEAT, option, value]), 2, option, value)
        self.refused(run([HEAT, "--output", "missing/heat.png"]), 1, "missing/heat.png: No such directory")
        self.refused(run([HEAT, "-o", "."]), 1, "Is a directory")
        self.assertFalse(PICTURE.exists())


class Devices(HeatCase):
    def test_a_device_and_any_give_the_bits_of_the_cpu(self):
        for on, env in [("gpu", None), ("gpu", STAGED), ("any", None), ("any", STAGED)]:
            with self.subTest(on=on, env=env):
                self.same_as_cpu(plate(67, 45, "--strips", "3", "--tolerance", "0.01"), on, env)

    def test_verify_catches_a_wrong_kernel(self):
        PICTURE.unlink(missing_ok=True)
        env = with_changed_kernel("heat.c[lu]", "0.25f *", "0.2499999f *")
        result = run([HEAT, *plate(67, 45, "--steps", "3", "--on", "gpu", "--verify")], env)
        self.assertEqual((result.returncode, PICTURE.exists()), (1, False))
        self.assertIn(b"differs", result.stderr)

    def test_the_plate_moves_once_each_way(self):
        moved = counters(self.same_as_cpu(plate(128, 64, "--steps", "301"), "gpu", STAGED), "all")
        for direction in ["bytes_uploaded", "bytes_downloaded"]:
            self.assertAlmostEqual(moved[direction] / (128 * 64 * 4), 1, delta=0.05)

    def test_two_devices_share_the_plate_and_exchange_only_halos(self):
        options = plate(128, 256, "--steps", "50")
        self.same_as_cpu(options, "gpu", TWO_DEVICES)
        result = self.same_as_cpu(options, "gpu", {**TWO_DEVICES, **STAGED})
        for device in ["gpu(0)", "gpu(1)"]:
            moved = counters(result, device)
            self.assertEqual(moved["tasks"], 51)
            for direction in ["bytes_uploaded", "bytes_downloaded"]:
                self.assertAlmostEqual(moved[direction] / (128 * 4), 128 + 50, delta=4)

    def test_a_plate_of_eight_times_the_budget_is_right(self):
        for devices in [{}, TWO_DEVICES]:
            with self.subTest(devices=devices):
                env = {**devices, **STAGED, "CERIA_DEVICE_MEMORY": "256K"}
                result = self.same_as_cpu(plate(512, 512, "--steps", "11"), "gpu", env)
                self.assertGreater(counters(result, "all")["evictions"], 0)


unittest.main()
