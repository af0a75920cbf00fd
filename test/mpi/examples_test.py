#!/usr/bin/env python3
"""Runs the MPI examples on 1, 2 and 3 ranks, against those for one machine."""

import random
import re
import sys
import unittest

sys.dont_write_bytecode = True
from ranks import BUILD, NO_OPENCL, SCRATCH, TestCase, mpirun, run

ON_A_DEVICE = {"CERIA_ZERO_COPY": "0"}


def alone(name, *arguments, **streams):
    return run([BUILD / "examples" / name / name, *map(str, arguments)], NO_OPENCL, **streams)


def spread(ranks, name, *arguments, **options):
    return mpirun(ranks, [BUILD / f"examples/mpi/{name}_mpi/{name}_mpi", *arguments], **options)


class WordCount(TestCase):
    @classmethod
    def setUpClass(cls):
        texts = {
            "text": bytes(random.Random(1).choices(b"ab \n\t\xff", k=300_007)),
            "one word": b"x" * 9_000_001,
            "cut at spaces": b"a " * 60_000,
            "small": b"two words\n",
            "empty": b"",
        }
        for name, text in texts.items():
            (SCRATCH / name).write_bytes(text)
        cls.files = list(texts)

    def test_it_prints_once_what_word_count_does(self):
        expected = self.succeeded(alone("word_count", *self.files))
        for ranks, chunk in [(1, 16384), (2, 1000), (3, 16384)]:
            self.assertEqual(self.succeeded(spread(ranks, "word_count", "--chunk", chunk, *self.files)), expected)
        self.assertEqual(self.succeeded(spread(2, "word_count", "--on", "gpu", *self.files, env=ON_A_DEVICE)), expected)

    def test_each_rank_counts_its_own_part(self):
        result = spread(3, "word_count", "--chunk", 1000, "--stats", "cut at spaces")
        self.succeeded(result)
        tasks = [int(count) for count in re.findall(r"^all: tasks=(\d+)", result.stderr.decode(), re.MULTILINE)]
        self.assertEqual([count // 10 for count in tasks], [4, 4, 4])

    def test_standard_input(self):
        text = (SCRATCH / "text").read_bytes()
        expected = self.succeeded(alone("word_count", input=text))
        self.assertEqual(self.succeeded(spread(2, "word_count", input=text)), expected)

    def test_files_that_cannot_be_read_are_named_once(self):
        arguments = ["missing", "text", ".", "small"]
        result, expected = spread(3, "word_count", *arguments), alone("word_count", *arguments)
        self.assertEqual((result.returncode, result.stdout), (1, expected.stdout))
        complaints = result.stderr.replace(b"word_count_mpi", b"word_count").splitlines()[:-1]
        self.assertEqual(complaints, expected.stderr.splitlines()[:-1])

    def test_a_file_that_only_rank_0_has_is_an_error(self):
        (SCRATCH / "1").mkdir()
        (SCRATCH / "0").symlink_to(".")
        apart = ["sh", "-c", 'cd $OMPI_COMM_WORLD_RANK && exec "$0" text']
        result = mpirun(2, [*apart, BUILD / "examples/mpi/word_count_mpi/word_count_mpi"])
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"text: No such file", result.stderr)

    def test_help_and_mistakes_are_printed_once(self):
        self.assertEqual(self.succeeded(spread(3, "word_count", "--help")).count("Usage:"), 1)
        self.refused(spread(3, "word_count", "--chunk", 0), 2, "--chunk")
        self.refused(spread(2, "word_count", "--on", "gpu", "small"), 1, "no OpenCL device")


class Heat(TestCase):
    def same_as_alone(self, ranks, arguments, *options, **env):
        expected = self.succeeded(alone("heat", *arguments, "--output", "alone.png"))
        result = spread(ranks, "heat", *arguments, *options, "--verify", **env)
        self.assertEqual(self.succeeded(result), expected)
        self.assertEqual(result.stderr.count(b"verified"), 1)
        self.assertEqual((SCRATCH / "heat.png").read_bytes(), (SCRATCH / "alone.png").read_bytes())

    def test_it_prints_and_draws_what_heat_does(self):
        for ranks in [1, 2, 3]:
            self.same_as_alone(ranks, ["--width", 61, "--height", 47, "--tolerance", 0.01], "--strips", ranks)

    def test_ranks_with_one_row_or_none(self):
        for height in [3, 4]:
            self.same_as_alone(3, ["--width", 50, "--height", height, "--steps", 7])

    def test_on_a_device(self):
        self.same_as_alone(2, ["--width", 64, "--height", 40, "--steps", 130], "--on", "gpu", env=ON_A_DEVICE)

    def test_the_ranks_traces_make_one_report(self):
        self.succeeded(spread(2, "heat", "--steps", 10, env={**NO_OPENCL, "CERIA_TRACE": "run.json"}))
        report = self.succeeded(run([BUILD / "tools/ceria/ceria", "report", "run.rank0.json", "run.rank1.json"]))
        self.assertRegex(report, r"^2 managers")
        self.assertRegex(report, r"(?s)rank 0:.*mpi receive from 1 .*rank 1:.*mpi receive from 0 ")

    def test_a_bad_output_is_refused_before_the_run(self):
        self.refused(spread(2, "heat", "--output", "nowhere/heat.png"), 1, "nowhere/heat.png")


class Cholesky(TestCase):
    def test_the_factor_is_that_of_one_machine(self):
        for ranks, size, tile in [(1, 70, 19), (2, 301, 37), (3, 301, 16), (3, 15, 16), (4, 200, 32)]:
            with self.subTest(ranks=ranks, size=size):
                result = spread(ranks, "cholesky", "--size", size, "--tile", tile, "--verify")
                figures = re.fullmatch(r"residual (\S+)\nGFLOP/s (\S+)\n", self.succeeded(result))
                self.assertLess(float(figures[1]), 1e-14)
                self.assertLess(float(re.search(rb"verified against LAPACK, to (\S+)", result.stderr)[1]), 1e-14)


class Bench(TestCase):
    def test_heat_sends_what_an_exchange_by_hand_does(self):
        output = self.succeeded(spread(3, "bench", "--width", 100, "--rows", 20, "--rounds", 1, "--tasks", 1000))
        rows = [line.split() for line in output.splitlines() if line.split()[0].isdigit()]
        # Each border takes a row of 400 bytes either way, and a number either way in 100 steps.
        self.assertEqual([row[-2:] for row in rows], [[f"{borders * 800.08:.2f}"] * 2 for borders in range(3)])
        self.assertRegex(output, r"\d us on another\n")
        self.assertRegex(output, r"102 blocks of 64 bytes: .* in 1 messages\n")
        self.assertRegex(output, r"all used in [\d.]+ ms\n.* to 2 readers: .* over 2 times\n")


unittest.main()
