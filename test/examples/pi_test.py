#!/usr/bin/env python3
"""Tests the pi example against a Philox of its own."""

import math
import os
import pty
import re
import select
import subprocess
import sys
import unittest

sys.dont_write_bytecode = True
from program import DISTINCT_WAYS, TIME_LIMIT, WAYS, TestCase, environment, run, run_on, take_path, total
from program import with_changed_kernel

PI = take_path("PI")
CPU, COPYING = WAYS[:2]
WORD = 1 << 32


def philox(counter, seed):
    """Philox4x32 with ten rounds."""
    (b, a), c, d = divmod(counter, WORD), 0, 0
    for turn in range(10):
        keys = (seed + turn * 0x9E3779B9) % WORD, (seed // WORD + turn * 0xBB67AE85) % WORD
        left, right = divmod(0xD2511F53 * a, WORD), divmod(0xCD9E8D57 * c, WORD)
        a, b, c, d = right[0] ^ b ^ keys[0], right[1], left[0] ^ d ^ keys[1], left[1]
    return (a, b), (c, d)


def hits_of(seed, samples):
    points = [point for counter in range((samples + 1) // 2) for point in philox(counter, seed)]
    return sum((x | 1) ** 2 + (y | 1) ** 2 < WORD**2 for x, y in points[:samples])


class Pi(TestCase):
    def figures(self, way, **options):
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        rows = self.succeeded(run_on(way, PI, *arguments)).splitlines()
        return {row.split()[0]: float(row.split()[1]) for row in rows}

    def test_the_hits_are_those_of_philox_and_the_figures_follow_from_them(self):
        for seed, samples in [(0, 1), (1, 2), ((1 << 64) - 59, 70_001)]:
            hits = hits_of(seed, samples)
            error = (hits - samples * math.pi / 4) / math.sqrt(samples * math.pi / 4 * (1 - math.pi / 4))
            for way in DISTINCT_WAYS:
                with self.subTest(seed=seed, way=way):
                    figures = self.figures(way, seed=seed, samples=samples)
                    self.assertEqual((figures["samples"], figures["hits"]), (samples, hits))
                    self.assertAlmostEqual(figures["estimate"], 4 * hits / samples, 9)
                    self.assertAlmostEqual(figures["error"], error, delta=0.0051)

    def test_every_worker_and_task_size_gives_the_same_hits(self):
        for samples, sizes in [(301, [1, 2, 7]), (1_000_003, [999, 65_535, 65_536, 65_537, 1 << 31])]:
            expected = self.figures(CPU, samples=samples)
            for way in WAYS:
                for size in sizes:
                    with self.subTest(way=way, size=size):
                        self.assertEqual(self.figures(way, samples=samples, task_size=size), expected)

    def test_reducing_tasks_share_launches(self):
        result = run_on(COPYING, PI, "--samples=4e6", "--task-size=1000", "--stats", env={"CERIA_FUSE": "1"})
        self.succeeded(result)
        self.assertLess(total("launches", result), 2000)

    def test_an_estimate_beyond_five_deviations_fails(self):
        # Seven misses in a row are 5.06 deviations, and six are 4.69.
        seed = 135814
        self.assertEqual(hits_of(seed, 7), 0)
        self.assertEqual(self.figures(CPU, seed=seed, samples=6)["error"], -4.69)
        result = run_on(CPU, PI, f"--seed={seed}", "--samples=7")
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"-5.06 standard deviations", result.stdout)
        self.assertIn(b"over 5 standard deviations", result.stderr)

    def test_verify_notices_a_wrong_kernel(self):
        wrong = with_changed_kernel("pi.cl", "(uint)(seed >> 32)", "1")
        result = run_on(COPYING, PI, "--samples=1e5", "--verify", env=wrong)
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"wrong: a plain loop counts {hits_of(0, 100_000)} hits", result.stderr.decode())

    def test_the_shared_options(self):
        self.check_shared_options(PI, "--samples=1000")

    def test_bad_numbers_are_refused(self):
        for option, values in {"--samples": ["0", "-1", "1.5", "1e16", "nan", ""], "--seed": [str(1 << 64)]}.items():
            for value in values:
                self.refused(run([PI, option, value]), 2, option, value)

    def test_a_long_run_shows_progress_on_a_terminal(self):
        screen, terminal = pty.openpty()
        command = [PI, "--on=cpu", "--samples=1e15"]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=terminal) as process:
            os.close(terminal)
            shown = b""
            try:
                while shown.count(b"%") < 2 and select.select([screen], [], [], TIME_LIMIT)[0]:
                    shown += os.read(screen, 1000)
            finally:
                process.kill()
                os.close(screen)
        self.assertTrue(re.match(rb"pi: sampling: 0%\r\x1b\[Kpi: sampling: 0%", shown), shown)


unittest.main()
