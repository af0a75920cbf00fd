#!/usr/bin/env python3
"""Tests the word_count example against wc, on generated inputs."""

import itertools
import os
import random
import re
import resource
import subprocess
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from program import DISTINCT_WAYS, NO_OPENCL, SCRATCH, TIME_LIMIT, WAYS, TestCase, environment, run, run_on
from program import take_path, total

WORD_COUNT = take_path("WORD_COUNT")
KIB, MIB = 1 << 10, 1 << 20
MAX_CHUNK = 16 * MIB


def text(size, seed=0):
    """Printable ASCII and every kind of white space. Above 1 MiB it repeats, with a period that is prime."""
    letters = bytes(range(33, 127)) + b" " * 14 + b"\n\n\n\t\r\v\f"
    period = bytes(random.Random(seed).choices(letters, k=min(size, 1048573)))
    return (period * (size // max(len(period), 1) + 1))[:size]


def make(name, *parts):
    with open(SCRATCH / name, "wb") as file:
        file.writelines(parts)
    return name


def count(*arguments, way=("cpu", "1"), env=None, **streams):
    return run_on(way, WORD_COUNT, *arguments, env=env, **streams)


def complaints(result):
    return [line for line in result.stderr.decode().splitlines() if not line.startswith("word_count: counted ")]


class WcTestCase(TestCase):
    def check(self, files, options=(), way=("cpu", "1"), **streams):
        with self.subTest(files=files, options=options, way=way):
            expected = self.succeeded(run(["wc", *files], **streams))
            self.assertEqual(self.succeeded(count(*options, *files, way=way, **streams)), expected)


class Counts(WcTestCase):
    @staticmethod
    def edge_cases():
        return [
            make("empty"),
            make("letter", b"a"),
            make("no-final-newline", b"one two\nthree"),
            make("crlf", b"one two\r\n\r\nthree\r\n"),
            make("white-space", b" \t\n\v\f\r" * 40),
            make("text", text(5000)),
        ]

    def test_edge_cases_at_every_place_and_chunk_size(self):
        files = self.edge_cases()
        for way in WAYS:
            self.check(files, way=way)
        for way, chunk in itertools.product(DISTINCT_WAYS, [1, 17, MAX_CHUNK]):
            self.check(files, ["--chunk", str(chunk)], way)

    def test_sizes_around_a_vector_a_chunk_and_a_buffer(self):
        edges = [16, 2 * KIB, 16 * KIB, 2 * MIB, 8 * MIB]
        data = text(edges[-1] + 1)
        files = [make(f"size-{edge + off}", data[: edge + off]) for edge in edges for off in (-1, 0, 1)]
        for way, chunk in itertools.product(DISTINCT_WAYS, [16 * KIB, 50001]):
            self.check(files, ["--chunk", str(chunk)], way)

    def test_the_densest_inputs_and_one_word_across_buffers(self):
        files = [make("newlines", b"\n" * MIB), make("short-words", b"a " * MIB), make("one-word", b"x" * 9 * MIB)]
        for way, chunk in itertools.product(DISTINCT_WAYS, [16 * KIB, MAX_CHUNK]):
            self.check(files, ["--chunk", str(chunk)], way)

    def test_every_byte_but_white_space_is_part_of_a_word(self):
        # Versions of wc disagree about unprintable bytes.
        data = random.Random(1).randbytes(100_000)
        name = make("binary", data)
        for way in DISTINCT_WAYS:
            with self.subTest(way=way):
                figures = [int(figure) for figure in self.succeeded(count(name, way=way)).split()[:3]]
                self.assertEqual(figures, [data.count(b"\n"), len(data.split()), len(data)])


class Inputs(WcTestCase):
    def test_columns_are_as_wide_as_those_of_wc(self):
        small, large = make("small", text(9)), make("large", text(99_995))
        for files in [[small], [large], [small, large], [small, os.devnull], [make("empty")]]:
            self.check(files)

    def test_awkward_names(self):
        self.check(["--", *(make(name, b"a b\n") for name in ["with space", "[a,b]", "--stats", "new\nline"])])

    def test_standard_input_from_a_pipe(self):
        name = make("small", text(100))
        for files in [[], ["-"], [name, "-"], ["-", "-"]]:
            self.check(files, input=text(1000))
        self.check([], input=b"")
        for way in DISTINCT_WAYS:
            self.check([], way=way, input=text(41 * MIB))

    def test_standard_input_from_a_file_is_read_from_its_position_to_its_end(self):
        for size, files in itertools.product([1000, 9 * MIB], [[], ["-", "-"]]):
            with self.subTest(size=size, files=files), open(SCRATCH / make("input", text(size)), "rb", 0) as file:
                file.seek(123)
                expected = self.succeeded(run(["wc", *files], stdin=file))
                file.seek(123)
                self.assertEqual(self.succeeded(count(*files, stdin=file)), expected)
                self.assertEqual(file.tell(), size)

    def test_a_pipe_that_gives_a_little_at_a_time(self):
        script = 'for part in "on" "e tw" "o\\n" " " "three"; do printf "$part"; sleep 0.05; done | "$@"'
        result = run(["sh", "-c", script, "sh", WORD_COUNT, "--on", "cpu"])
        self.assertEqual(self.succeeded(result).split(), ["1", "3", "14"])

    def test_a_file_that_misstates_its_size(self):
        self.check(["/proc/version", "/proc/filesystems"])

    def test_a_file_that_changes_size_is_counted_to_where_it_then_ends(self):
        for final in [3 * MIB + 1, 5 * MIB]:
            # The change races the reads. Should it lose, the counts must still be right, and it gets another try.
            with self.subTest(final=final):
                self.assertTrue(any(self.bytes_counted(4 * MIB, final) == final for _ in range(5)))

    def bytes_counted(self, first, final):
        """Changes a file's size just after it is opened, while tiny chunks keep the reads far from its end."""
        data = text(max(first, final))
        path = SCRATCH / make("changing", data[:first])
        command = [WORD_COUNT, "--on", "cpu", "--chunk", "4", path]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            while process.poll() is None and not self.has_open(process, path):
                pass
            with open(path, "ab") as file:
                file.write(data[first:final])
                file.truncate(final)
            output = process.communicate(timeout=TIME_LIMIT)[0]
        _, words, size = (int(figure) for figure in output.split()[:3])
        self.assertEqual(words, len(data[:size].split()))
        return size

    @staticmethod
    def has_open(process, path):
        try:
            return any(link.samefile(path) for link in Path(f"/proc/{process.pid}/fd").iterdir())
        except OSError:
            return False


class BadInput(WcTestCase):
    def test_an_unreadable_input_gets_one_line_and_the_others_are_counted(self):
        good = make("good", text(500))
        (SCRATCH / "folder").mkdir()
        for bad, cause in [("missing", "No such file or directory"), ("folder", "Is a directory")]:
            with self.subTest(bad=bad):
                result = count(good, bad, good)
                self.assertEqual(result.returncode, 1)
                self.assertEqual(result.stdout, run(["wc", good, bad, good]).stdout)
                self.assertEqual(complaints(result), [f"word_count: {bad}: {cause}"])

    def test_closed_standard_input(self):
        result = run(["sh", "-c", '"$0" <&-', WORD_COUNT])
        self.assertEqual(result.returncode, 1)
        self.assertEqual(complaints(result), ["word_count: standard input: Bad file descriptor"])

    def test_a_write_error_is_reported(self):
        with open("/dev/full", "wb") as full:
            result = count(stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertEqual(complaints(result), ["word_count: write error: No space left on device"])

    def test_bad_options_are_refused_by_name(self):
        chunks = ["0", "-1", "1.5", "many", str(MAX_CHUNK + 1), str(1 << 64)]
        for options in [*(["--chunk", chunk] for chunk in chunks), ["--chunk"], ["--on", "moon"], ["--words"]]:
            with self.subTest(options=options):
                self.refused(run([WORD_COUNT, *options]), 2, options[0])

    def test_a_malformed_setting_is_named(self):
        result = count(env={"CERIA_CPU_WORKERS": "lots"})
        self.assertEqual(result.returncode, 1)
        self.assertIn("CERIA_CPU_WORKERS", result.stderr.decode())


class Devices(WcTestCase):
    def test_without_a_platform_only_gpu_fails(self):
        name = make("text", text(50_000))
        result = count(name, way=("any", "1"), env=NO_OPENCL)
        self.assertEqual(self.succeeded(result), self.succeeded(run(["wc", name])))
        self.assertRegex(result.stderr.decode(), r" s on \d+ CPU worker")

        result = count(name, way=("gpu", "1"), env=NO_OPENCL)
        self.assertEqual((result.returncode, result.stdout), (1, b""))
        self.assertIn("no OpenCL device", result.stderr.decode())

    def test_the_cpu_loads_no_driver(self):
        def loads(way):
            result = count(make("text", text(100)), way=way, env={"LD_DEBUG": "files"})
            self.succeeded(result)
            return bool(re.search(rb"dynamically loaded by \S*libOpenCL", result.stderr))

        self.assertTrue(loads(("gpu", "1")))
        self.assertFalse(loads(("cpu", "1")))

    def test_chunks_share_launches_and_a_second_run_builds_nothing(self):
        name = make("text", text(8 * MIB))
        cache = {"CERIA_CACHE_DIR": str(SCRATCH / "fresh-cache"), "CERIA_FUSE": "1"}
        first, second = (count("--stats", name, way=("gpu", "0"), env=cache) for _ in range(2))
        self.assertEqual(self.succeeded(first), self.succeeded(second))
        self.assertGreaterEqual(total("bytes_uploaded", first), 8 * MIB)
        self.assertLess(total("launches", first), 8 * MIB // (16 * KIB))
        self.assertGreater(total("programs_built", first), 0)
        self.assertEqual(total("programs_built", second), 0)


class Large(WcTestCase):
    def setUp(self):
        # Meson sets this, and malloc then fills some 250 MiB that PoCL's build reserves and would never touch.
        os.environ.pop("MALLOC_PERTURB_", None)

    def tearDown(self):
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * KIB
        self.assertLess(peak, 512 * MIB, "the largest resident size of any run so far")

    def test_a_file_larger_than_the_memory_allowed(self):
        name = make("large", *[text(6 * MIB + 1)] * 100)
        expected = self.succeeded(run(["wc", name]))
        for way, chunk in itertools.product(DISTINCT_WAYS, [16 * KIB, MAX_CHUNK]):
            with self.subTest(way=way, chunk=chunk):
                self.assertEqual(self.succeeded(count("--chunk", str(chunk), name, way=way)), expected)

    def test_many_tiny_chunks(self):
        self.check([make("text", text(3 * MIB))], ["--chunk", "1"])
        self.check([make("text", text(200 * KIB))], ["--chunk", "1"], ("gpu", "0"))

    def test_counts_beyond_32_bits(self):
        size = (1 << 32) + 5
        os.truncate(SCRATCH / make("sparse", b"a b\n"), size)
        self.assertEqual(self.succeeded(count("sparse")).split(), ["1", "3", str(size), "sparse"])


unittest.main()
