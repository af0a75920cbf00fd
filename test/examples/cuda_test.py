#!/usr/bin/env python3
"""Runs an example's CUDA version. It exits with 77, for "skipped", where the library finds no card."""

import json
import random
import re
import sys
import unittest

sys.dont_write_bytecode = True
from program import SCRATCH, TestCase, run, take_path, total, with_changed_kernel

TWICE = take_path("TWICE")
PROGRAM = take_path("PROGRAM")
CUDA = {"CERIA_DEVICES": "cuda"}
VERIFIED = ["--on", "gpu", "--verify", "--stats"]


class Examples(TestCase):
    """Each test takes its own example as PROGRAM."""

    def on_card(self, *arguments, env=None):
        result = run([PROGRAM, *arguments], {**CUDA, **(env or {})})
        self.succeeded(result)
        self.assertIn(b" through CUDA", result.stderr)
        return result

    def check_noticed(self, change, cause, *arguments):
        result = run([PROGRAM, *VERIFIED, *arguments], {**CUDA, **with_changed_kernel(*change)})
        self.assertEqual(result.returncode, 1)
        self.assertIn(cause, result.stderr.decode())

    def test_twice(self):
        self.assertEqual(self.on_card().stdout.decode().splitlines(), [f"{x} -> {4 * x}" for x in range(1, 9)])

    def test_word_count(self):
        noise = random.Random(1).randbytes(1 << 20)
        texts = {f"noise-{size}": noise[:size] for size in [1, 15, 16, 17, 16383, 16385, len(noise)]}
        texts.update({"newlines": b"\n" * 70_000, "short-words": b"a " * 70_000, "one-word": b"x" * 70_000})
        for name, text in texts.items():
            (SCRATCH / name).write_bytes(text)
        expected = [[str(n) for n in [text.count(b"\n"), len(text.split()), len(text)]] for text in texts.values()]
        for chunk in [17, 16384, 50001]:
            with self.subTest(chunk=chunk):
                result = self.on_card("--on", "gpu", "--stats", "--chunk", str(chunk), *texts)
                self.assertEqual([line.split()[:3] for line in result.stdout.decode().splitlines()[:-1]], expected)
                if chunk == 17:
                    self.assertLess(total("launches", result), total("tasks", result) / 2)

    def test_write_through(self):
        result = self.on_card(*VERIFIED, "--times", "5")
        self.assertIn(b"step 5 on gpu(0): the host sees 5\n", result.stdout)

    def test_divergence(self):
        self.assertRegex(self.on_card(*VERIFIED).stdout.decode(), r"act_between_barriers +progress +progress\n")
        self.check_noticed(("divergence.cu", "9 + path", "9"), "on branch 1")

    def test_heat(self):
        plate = ["--width", "96", "--height", "45", "--steps", "437"]
        self.on_card(*VERIFIED, *plate)
        self.on_card(*VERIFIED, "--width", "67", "--height", "45", "--strips", "3", "--tolerance", "0.01")
        large = ["--width", "512", "--height", "512", "--steps", "311"]
        self.assertGreater(total("evictions", self.on_card(*VERIFIED, *large, env={"CERIA_DEVICE_MEMORY": "256K"})), 0)
        self.check_noticed(("heat.cu", "0.25f *", "0.2499999f *"), "differs", *plate)

    def test_conjugate_gradient(self):
        for side, blocks in [(1, 1), (67, 1), (67, 13)]:
            with self.subTest(side=side, blocks=blocks):
                result = self.on_card(*VERIFIED, "--side", str(side), "--blocks", str(blocks))
                self.assertLessEqual(float(result.stdout.split()[-1]), 1e-8)
        self.check_noticed(("conjugate_gradient.cu", "state->beta * p[row]", "0"), "differs", "--side", "5")

    def test_cholesky(self):
        cases = [(1, 16, "auto", 1), (301, 37, "auto", 53), (2500, 1100, "auto", 8), (70, 19, "tiles", 16)]
        for size, tile, tasks, on_card in cases:
            with self.subTest(size=size, tasks=tasks):
                result = self.on_card(*VERIFIED, "--size", str(size), "--tile", str(tile), "--tasks", tasks)
                counts = re.findall(r"^gpu\(\d+\): tasks=(\d+)", result.stderr.decode(), re.MULTILINE)
                self.assertEqual(sum(map(int, counts)), on_card)
        self.on_card("--on", "any", "--verify", "--size", "2048", "--tile", "128")

    def test_bench(self):
        workloads = re.findall(r"cuda-\w+", self.succeeded(run([PROGRAM, "--help"])))
        rows = json.loads(self.succeeded(run([PROGRAM, "--quick", "--json", "--repeat", "2", *workloads], CUDA)))["rows"]
        self.assertEqual({row["workload"] for row in rows}, set(workloads))
        self.assertEqual([row["contenders"][1]["name"] for row in rows[:3]], ["raw stream", "raw stream", "raw graph"])


if b'names "cuda"' in run([TWICE], CUDA).stderr:
    print("There is no CUDA card.")
    sys.exit(77)
unittest.main()
