#!/usr/bin/env python3
"""Tests the bitonic_sort example against sort -n, on generated inputs."""

import itertools
import os
import random
import resource
import signal
import subprocess
import sys
import unittest

sys.dont_write_bytecode = True
from program import DISTINCT_WAYS, SCRATCH, WAYS, TestCase, run, run_on, take_path, total, with_changed_kernel
from program import TIME_LIMIT, environment

SORT = take_path("BITONIC_SORT")
CPU, COPYING = WAYS[:2]
LEAST, MOST = -(1 << 31), (1 << 31) - 1
TILE = 4096


def lines(numbers):
    return "".join(f"{number}\n" for number in numbers)


def random_numbers(count):
    """Of every size, with repeats, and with the value that the kernels pad with."""
    generator = random.Random(count)
    pool = [generator.randint(LEAST, MOST) >> generator.choice([0, 0, 24]) for _ in range(count)] + [LEAST, MOST] * 9
    return generator.choices(pool, k=count)


def sort(data, *options, way=CPU, **rest):
    return run_on(way, SORT, *options, "-", input=data.encode() if isinstance(data, str) else data, **rest)


class Sorting(TestCase):
    def check(self, numbers, ways):
        text = lines(numbers)
        expected = run(["sort", "-n"], input=text.encode()).stdout.decode()
        for way in ways:
            with self.subTest(count=len(numbers), way=way):
                self.assertTrue(self.succeeded(sort(text, way=way)) == expected)

    def test_counts_around_a_tile_and_a_merge(self):
        for count in [0, 1, 2, 17, TILE - 1, TILE, TILE + 1, 3 * TILE + 300, 16 * TILE, 16 * TILE + 1]:
            self.check(random_numbers(count), DISTINCT_WAYS)

    def test_a_text_of_several_pieces_everywhere(self):
        self.check(random_numbers(300_001), WAYS)

    def test_ordered_reversed_and_equal_numbers(self):
        for numbers in [range(9000), range(9000, 0, -1), [MOST] * 9000]:
            self.check(numbers, [CPU, COPYING])

    def test_unsigned_numbers(self):
        self.check([(1 << 32) - 1, 0, MOST + 1, MOST, 7], [CPU, COPYING])

    def test_the_chain_moves_the_numbers_once_each_way(self):
        result = run_on(COPYING, SORT, "--count", "1e5", "--stats", "--verify")
        self.assertEqual(len(self.succeeded(result).split()), 100_000)
        self.assertGreater(total("launches", result), 10)
        self.assertEqual(total("bytes_downloaded", result), 400_000)
        self.assertLess(total("bytes_uploaded", result), 410_000)

    def test_verify_notices_a_wrong_kernel(self):
        wrong = with_changed_kernel("bitonic_sort.cl", "merge(tile, params[1], false);", "")
        self.refused(run_on(COPYING, SORT, "--verify", env=wrong), 1, "wrong", "std::sort")


class Text(TestCase):
    def test_the_way_a_file_was_saved_changes_nothing(self):
        clean = "30\n-4\n0\n12\n"
        for data in [
            clean.replace("\n", "\r\n"),
            clean.replace("\n", "\r"),
            clean.rstrip(),
            "\ufeff" + clean,
            "\n \n  30\t\n\n\t-4 \r\n-0\u00a0\n+012\n\n",
            *(("\ufeff" + clean).encode(encoding) for encoding in ["utf-16-le", "utf-16-be"]),
        ]:
            with self.subTest(data=data):
                self.assertEqual(self.succeeded(sort(data)), "-4\n0\n12\n30\n")

    def test_a_line_that_is_no_number_is_named(self):
        for line, end in itertools.product(["five", "1.5", "1,000", "1 2", "0x10", "-", "+-1"], ["\n", "\r\n"]):
            with self.subTest(line=line, end=end):
                result = sort(end.join(["1", "", line, "worse"]))
                self.refused(result, 1, f'standard input:3: "{line}" is not an integer')
        self.refused(sort("1\n" * 700_000 + "late\n" + "1\n" * 700_000 + "later"), 1, ':700001: "late"')
        self.refused(sort(b"\x1b\0\xff" * 100_000), 1, ":1: ", "... is not an integer")
        self.refused(sort(b"\xff\xfe1\0\n"), 1, "UTF-16")

    def test_a_number_that_does_not_fit_is_named(self):
        for number in [LEAST - 1, 1 << 32, 10**30]:
            self.refused(sort(lines([1, number])), 1, f':2: "{number}" does not fit in 32 bits')
        self.refused(sort(lines([MOST + 1, 5, -1])), 1, f':1: "{MOST + 1}" does not fit', "line 3 is negative")


class Files(TestCase):
    def test_the_shared_options(self):
        self.check_shared_options(SORT)

    def test_an_unreadable_input(self):
        self.refused(run([SORT, "missing"]), 1, "missing: No such file or directory")
        self.refused(run([SORT, "."]), 1, ".: Is a directory")

    def test_a_file_is_sorted_onto_itself_and_keeps_its_links_and_mode(self):
        path, link = SCRATCH / "numbers", SCRATCH / "link"
        path.write_text("2\n1\n")
        path.chmod(0o600)
        link.symlink_to(path)
        self.assertEqual(self.succeeded(run_on(CPU, SORT, link, "-o", link)), "")
        self.assertEqual((path.read_text(), path.stat().st_mode & 0o777), ("1\n2\n", 0o600))

    def test_an_output_that_cannot_be_completed_leaves_the_old_file(self):
        folder = SCRATCH / "small-disk"
        folder.mkdir()
        (folder / "sorted").write_text("old")

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        result = run_on(CPU, SORT, "-o", folder / "sorted", preexec_fn=limit)
        self.refused(result, 1, "cannot write", "sorted: File too large")
        self.assertEqual({path.name: path.read_text() for path in folder.iterdir()}, {"sorted": "old"})
        self.refused(run_on(CPU, SORT, "-o", "nowhere/sorted"), 1, "nowhere/sorted: No such file or directory")

    def interrupted_write(self, output, count, number, disposition=signal.SIG_DFL):
        """Sends a signal while the output's draft exists, and returns the exit status."""

        def has_draft():
            return any(path != output for path in output.parent.iterdir())

        command = [SORT, "--on", "cpu", "--count", str(count), "-o", output]
        for _ in range(50):
            with subprocess.Popen(
                command,
                env=environment(),
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(number, disposition),
            ) as process:
                while process.poll() is None and not has_draft():
                    pass
                if process.returncode is not None:
                    continue
                os.kill(process.pid, signal.SIGSTOP)
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                in_time = has_draft()
                if in_time:
                    output.unlink(missing_ok=True)
                    process.send_signal(number)
                process.send_signal(signal.SIGCONT)
                status = process.wait(TIME_LIMIT)
                if in_time:
                    return status
        self.fail("no write was caught in the act")

    def test_an_interrupt_leaves_no_draft(self):
        output = SCRATCH / "interrupted" / "sorted"
        output.parent.mkdir()
        count = 1_000_000
        cases = [(number, signal.SIG_DFL, -number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        for number, disposition, status in [*cases, (signal.SIGHUP, signal.SIG_IGN, 0)]:
            with self.subTest(signal=number, disposition=disposition):
                self.assertEqual(self.interrupted_write(output, count, number, disposition), status)
                self.assertEqual(list(output.parent.iterdir()), [output])
                self.assertEqual(output.read_text().count("\n"), count)

    def test_an_interrupt_ends_a_wait_for_input(self):
        with subprocess.Popen(
            [SORT, "--on", "cpu", "-"], env=environment(), stdin=subprocess.PIPE, bufsize=0
        ) as process:
            process.stdin.write(b"1\n" * 100_000)  # More than a pipe holds, so the program is reading by now.
            process.terminate()
            self.assertEqual(process.wait(TIME_LIMIT), -signal.SIGTERM)


unittest.main()
