#!/usr/bin/env python3
"""Runs conjugate_gradient on small systems whose solutions are known, and on files that it must refuse."""

import gzip
import math
import random
import resource
import subprocess
import sys
import unittest
from collections.abc import Iterable, Sequence

sys.dont_write_bytecode = True
from program import (
    DISTINCT_WAYS,
    NO_OPENCL,
    SCRATCH,
    TWO_DEVICES,
    WAYS,
    TestCase,
    run,
    run_on,
    take_path,
    total,
    with_changed_kernel,
)

Result = subprocess.CompletedProcess[bytes]
Entry = tuple[int, int, float]
Way = tuple[str, str]

PROGRAM = take_path("CONJUGATE_GRADIENT")
SOLUTION = SCRATCH / "x.mtx"
CPU = ("cpu", "1")
STAGED = ("gpu", "0")

SYMMETRIC = "%%MatrixMarket matrix coordinate real symmetric\n"
GENERAL = "%%MatrixMarket matrix coordinate real general\n"
ARRAY = "%%MatrixMarket matrix array real general\n"
SMALL = SYMMETRIC + "3 3 5\n1 1 4\n2 1 1\n2 2 3\n3 2 -1\n3 3 2\n"
SMALL_X = [2 / 18, 10 / 18, 14 / 18]  # For b of ones.


def symmetric(rows: int, entries: Sequence[Entry]) -> str:
    return f"{SYMMETRIC}{rows} {rows} {len(entries)}\n" + "".join(f"{i + 1} {j + 1} {v!r}\n" for i, j, v in entries)


def column(values: Sequence[float]) -> str:
    return f"{ARRAY}{len(values)} 1\n" + "".join(f"{value!r}\n" for value in values)


def tridiagonal(rows: int, diagonal: float, beside: float) -> list[Entry]:
    return [(i, i, diagonal) for i in range(rows)] + [(i, i - 1, beside) for i in range(1, rows)]


def ragged(rows: int) -> list[Entry]:
    """The lower triangle of a diagonally dominant matrix. Its first row is full, and the others grow longer."""
    dice = random.Random(1)
    entries: list[Entry] = [(i, i, 0.5) for i in range(rows)]
    for i in range(1, rows):
        for j in {0, *dice.choices(range(i), k=8 * i // rows)}:
            value = dice.uniform(-1, 1)
            entries += [(i, j, value), (i, i, abs(value)), (j, j, abs(value))]
    return entries


def times(lower: Iterable[Entry], x: Sequence[float]) -> list[float]:
    product = [0.0] * len(x)
    for i, j, value in lower:
        product[i] += value * x[j]
        if i != j:
            product[j] += value * x[i]
    return product


def fields(result: Result) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, result.stdout.decode().splitlines())}


def solution() -> list[float]:
    return [float(line) for line in SOLUTION.read_text().splitlines()[2:]]


def solve(
    matrix: str | bytes, *options: str, rhs: str | None = None, way: Way = CPU, env: dict[str, str] | None = None
) -> Result:
    SOLUTION.unlink(missing_ok=True)
    (SCRATCH / "a.mtx").write_bytes(matrix.encode() if isinstance(matrix, str) else matrix)
    if rhs is not None:
        (SCRATCH / "b.mtx").write_text(rhs)
        options = (*options, "--rhs", "b.mtx")
    return run_on(way, PROGRAM, "a.mtx", "-o", SOLUTION.name, *options, env=env)


class Case(TestCase):
    def check_solution(self, result: Result, expected: Sequence[float]) -> None:
        self.succeeded(result)
        self.assertLessEqual(math.dist(solution(), expected), 1e-6 * math.hypot(*expected))

    def check_refusal(self, result: Result, *causes: str) -> None:
        self.refused(result, 1, *causes)
        self.assertFalse(SOLUTION.exists())


class Solving(Case):
    def test_with_no_arguments_and_no_device_it_solves_the_built_in_matrix(self) -> None:
        result = run([PROGRAM], NO_OPENCL)
        self.succeeded(result)
        self.assertEqual(fields(result)["rows"], 128 * 128)
        self.assertTrue(0 < fields(result)["residual"] <= 1e-8)

    def test_every_worker_and_number_of_blocks_finds_a_known_solution(self) -> None:
        entries, x = ragged(700), [math.sin(i) for i in range(700)]
        matrix, rhs = symmetric(700, entries), column(times(entries, x))
        cases: list[tuple[Way, str, dict[str, str]]] = [(way, "5", {}) for way in WAYS]
        cases += [(CPU, "1", {}), (CPU, "1024", {}), (STAGED, "1", {}), (STAGED, "5", TWO_DEVICES)]
        for way, blocks, env in cases:
            with self.subTest(way=way, blocks=blocks, env=env):
                options = ["--blocks", blocks, "--tolerance", "1e-11", "--verify"]
                self.check_solution(solve(matrix, *options, rhs=rhs, way=way, env=env), x)

    def test_the_printed_residual_is_that_of_the_written_solution(self) -> None:
        entries = ragged(300)
        result = solve(symmetric(300, entries), "--tolerance", "1e-3")
        residual = math.dist(times(entries, solution()), [1] * 300) / math.sqrt(300)
        self.assertTrue(1e-5 < residual <= 1e-3)
        self.assertAlmostEqual(fields(result)["residual"] / residual, 1, delta=1e-3)
        self.assertTrue(SOLUTION.read_text().startswith(ARRAY + "300 1\n"))

    def test_it_stops_at_the_iteration_that_converges(self) -> None:
        # b is a sum of the chain's 19 symmetric eigenvectors, so in theory that many iterations solve it exactly.
        chain = symmetric(38, tridiagonal(38, 2, -1))
        for way in DISTINCT_WAYS:
            with self.subTest(way=way):
                result = solve(chain, way=way)
                self.check_solution(result, [i * (39 - i) / 2 for i in range(1, 39)])
                self.assertEqual(fields(result)["iterations"], 19)
                self.check_refusal(solve(chain, "--iterations", "18", way=way), "no convergence", "iteration 18")
        self.succeeded(solve(chain, "--iterations", "19"))

    def test_every_pace_stops_at_the_same_iteration(self) -> None:
        chain = symmetric(38, tridiagonal(38, 2, -1))
        for way in DISTINCT_WAYS:
            for pace in ["spawned", "looped"]:
                with self.subTest(way=way, pace=pace):
                    result = solve(chain, "--pace", pace, way=way)
                    self.check_solution(result, [i * (39 - i) / 2 for i in range(1, 39)])
                    self.assertEqual(fields(result)["iterations"], 19)

    def test_it_starts_again_when_the_true_residual_lags(self) -> None:
        entries, x = tridiagonal(2000, 2, -1), [math.sin(i * i) for i in range(2000)]
        result = solve(symmetric(2000, entries), "--tolerance", "3e-16", rhs=column(times(entries, x)))
        self.check_solution(result, x)
        self.assertLessEqual(fields(result)["residual"], 3e-16)

    def test_blocks_have_equal_entries_and_are_never_empty(self) -> None:
        # The first row has a third of the entries, and so takes the shares of two blocks.
        arrow = [(0, 0, 99), *((i, i, 2) for i in range(1, 50)), *((i, 0, 1) for i in range(1, 50))]
        self.assertIn(b"solved 6 blocks", solve(symmetric(50, arrow), "--blocks", "7").stderr)
        self.assertIn(b"solved 3 blocks", solve(SMALL, "--blocks", "1024").stderr)

    def test_the_units_do_not_matter(self) -> None:
        for a, b in [(1e300, 1e300), (1e-300, 1e-300), (1e-150, 1e150), (1e300, 1)]:
            with self.subTest(a=a, b=b):
                result = solve(symmetric(6, tridiagonal(6, 2 * a, -a)), "--verify", rhs=column([b] * 6))
                self.check_solution(result, [b / a * value for value in [3, 5, 6, 6, 5, 3]])

    def test_a_zero_right_hand_side_takes_no_iterations(self) -> None:
        result = solve(SMALL, "--verify", rhs=column([0, 0, 0]))
        self.check_solution(result, [0, 0, 0])
        self.assertEqual((fields(result)["iterations"], fields(result)["residual"]), (0, 0))

    def test_each_breakdown_is_named(self) -> None:
        indefinite = symmetric(9, tridiagonal(9, 1, -0.9))
        singular = symmetric(3, [(0, 0, 1), (1, 0, -1), (1, 1, 2), (2, 1, -1), (2, 2, 1)])
        for way in DISTINCT_WAYS:
            with self.subTest(way=way):
                self.check_refusal(solve(indefinite, way=way), "a.mtx: the matrix is not positive definite: iteration")
                self.check_refusal(solve(singular, rhs=column([1, 2, 1]), way=way), "not positive definite")
        self.check_refusal(solve(symmetric(1, [(0, 0, 1e-300)]), rhs=column([1e300])), "overflow")
        self.check_refusal(solve(symmetric(99, tridiagonal(99, 2.001, -1)), "--tolerance", "1e-16"), "rounding")

    def test_verify_catches_a_wrong_kernel_that_still_converges(self) -> None:
        env = with_changed_kernel("conjugate_gradient.c[lu]", "state->beta * p[row]", "0")
        self.check_refusal(solve(SMALL, "--verify", way=STAGED, env=env), "differs")

    def test_verify_allows_for_the_rounding_of_an_ill_conditioned_matrix(self) -> None:
        u = [math.sin(i + 1) for i in range(8)]
        entries = [(i, j, 1e13 * u[i] * u[j] + (i == j) * (1 + i / 8)) for i in range(8) for j in range(i + 1)]
        for way in DISTINCT_WAYS:
            self.assertIn(b"verified", solve(symmetric(8, entries), "--tolerance", "0.01", "--verify", way=way).stderr)

    def test_the_vectors_stay_on_the_device_and_the_blocks_share_launches(self) -> None:
        result = run_on(STAGED, PROGRAM, "--side", "40", "--blocks", "16", "--stats")
        self.succeeded(result)
        size = fields(result)
        self.assertLess(total("bytes_uploaded", result), 1.2 * (12 * size["nonzeros"] + 36 * size["rows"]))
        self.assertLess(total("bytes_downloaded", result), 2 * 8 * size["rows"])
        self.assertLess(total("launches", result), total("tasks", result) / 2)


class Reading(Case):
    def test_every_spelling_of_a_matrix_gives_its_solution(self) -> None:
        spellings = {
            "plain": SMALL,
            "general, in any order": GENERAL + "3 3 7\n3 3 2\n1 2 1\n2 3 -1\n1 1 4\n2 1 1\n2 2 3\n3 2 -1\n",
            "symmetric but for rounding": GENERAL + "3 3 7\n1 1 4\n1 2 1.000000000000001\n2 1 1\n2 2 3\n"
            "2 3 -1\n3 2 -1\n3 3 2\n",
            "upper triangle": SMALL.replace("2 1 1", "1 2 1").replace("3 2 -1", "2 3 -1"),
            "duplicates, a zero": SMALL.replace("3 3 5", "3 3 7").replace("2 1 1", "2 1 3") + "2 1 -2\n3 1 0\n",
            "array": ARRAY + "3 3\n4\n1\n0\n1\n3\n-1\n0\n-1\n2\n",
            "symmetric array": ARRAY.replace("general", "symmetric") + "3 3\n4\n1\n0\n3\n-1\n2\n",
            "integers": SMALL.replace("real", "integer"),
            "upper case": SMALL.upper(),
            "comments and blank lines": "\n" + SMALL.replace("\n", "\n% caf\u00e9 1 2\n\n \t\n"),
            "spaces and tabs": SMALL.replace(" ", " \t ").replace("\n", " \n  "),
            "CRLF and a byte-order mark": "\ufeff" + SMALL.replace("\n", "\r\n"),
            "CR": SMALL.replace("\n", "\r"),
            "no final newline": SMALL.rstrip(),
            "C's numbers": SYMMETRIC + "3 3 5\n+1 01 +4.\n2 1 .1e1\n2 2 30E-1\n3 2 -1.0e+000\n3 3 2\n",
            "Fortran's": SYMMETRIC + "3 3 6\n1 1 0.4D+01\n2 1 1d0\n2 2 0.3+001\n3 2 -10.D-1\n3 3 2\n3 1 0.1-100\n",
        }
        for name, text in spellings.items():
            with self.subTest(name):
                self.check_solution(solve(text), SMALL_X)

    def test_either_file_may_be_standard_input_and_b_may_be_sparse(self) -> None:
        self.check_solution(solve(SMALL, rhs=GENERAL + "3 1 3\n1 1 3\n2 1 1\n1 1 1\n"), [1, 0, 0])
        self.check_solution(run_on(CPU, PROGRAM, "-", "-o", SOLUTION, input=SMALL.encode()), SMALL_X)
        rhs = column([1, 3, -1]).encode()
        self.check_solution(run_on(CPU, PROGRAM, "a.mtx", "--rhs", "-", "-o", SOLUTION, input=rhs), [0, 1, 0])
        self.refused(run_on(CPU, PROGRAM, "-", input=b"1 2 3\n"), 1, "standard input:1: not a Matrix Market file")

    def test_a_bad_matrix_gets_one_line_with_the_place_and_the_cause(self) -> None:
        cases: list[tuple[str | bytes, str, str]] = [
            ("", "", "empty"),
            (gzip.compress(SMALL.encode()), ":1", "gunzip"),
            (SMALL.encode("utf-16"), ":1", "UTF-16"),
            (SMALL.removeprefix(SYMMETRIC), ":1", "%%MatrixMarket"),
            (SMALL.replace(" symmetric", ""), ":1", "SYMMETRY"),
            (SMALL.replace("real", "complex"), ":1", '"complex"'),
            (SMALL.replace("real", "pattern"), ":1", '"pattern"'),
            (SMALL.replace("symmetric", "skew-symmetric"), ":1", '"skew-symmetric"'),
            (SYMMETRIC + "% nothing\n", ":2", "ends before"),
            (SYMMETRIC + "3 3\n", ":2", "ROWS COLUMNS ENTRIES"),
            (SYMMETRIC + "0 0 0\n", ":2", "number of rows"),
            (GENERAL + "3 4 1\n1 1 1\n", ":2", "3 x 4, not square"),
            (SMALL.replace("3 3 5", "3 3 6"), ":7", "after 5 of its 6"),
            (SMALL.replace("3 3 5", "3 3 4"), ":7", "more entries than the 4"),
            (SMALL.replace("2 1 1", "2 0 1"), ":4", 'column must be an integer from 1 to 3, not "0"'),
            (SMALL.replace("2 1 1", "4 1 1").replace("\n", "\r\n"), ":4", "row must be"),
            (SMALL.replace("2 1 1", "4294967298 1 1"), ":4", "row must be"),
            (SMALL.replace("2 1 1", "2 1"), ":4", "ROW COLUMN VALUE"),
            (SMALL.replace("2 1 1", "2 1 1 0"), ":4", "ROW COLUMN VALUE"),
            (SMALL.replace("2 1 1", "2 1 nan"), ":4", "not a finite number"),
            (SMALL.replace("2 1 1", "2 1 -Inf"), ":4", "not a finite number"),
            (SMALL.replace("2 1 1", "2 1 1e999"), ":4", "range of a double"),
            *((SMALL.replace("2 1 1", f"2 1 {v}"), ":4", "not a number") for v in ["1,5", "1-2", "+-1", "+", "1\0"]),
            (SMALL.replace("2 1 1", "2 1 1.5").replace("real", "integer"), ":4", "not an integer"),
            (SMALL.replace("3 2 -1", "2 3 -1"), ":6", "one triangle"),
            (SMALL.replace("symmetric", "general"), "", "not symmetric: entry (2, 1) is 1, but (1, 2) is 0"),
            (SMALL.replace("2 2 3", "2 2 -3"), "", "not positive definite: diagonal entry (2, 2) is -3"),
            (SYMMETRIC + "2 2 3\n1 1 1\n2 1 2\n2 2 1\n", "", "not positive definite: entry (1, 2) is 2"),
            (SYMMETRIC + "1 1 2\n1 1 1e308\n1 1 1e308\n", "", "overflows"),
        ]
        for text, line, cause in cases:
            with self.subTest(text):
                self.check_refusal(solve(text), f"a.mtx{line}: ", cause)

    def test_a_bad_right_hand_side_is_named(self) -> None:
        self.check_refusal(solve(SMALL, rhs=column([1, 2])), "b.mtx:2: the vector is 2 x 1, but must be 3 x 1")
        self.check_refusal(solve(SMALL, rhs=column([1, math.nan, 3])), "b.mtx:4: ", "finite")
        self.check_refusal(solve(SMALL, rhs=GENERAL + "3 1 2\n2 1 1e308\n2 1 1e308\n"), "b.mtx: ", "row 2 overflows")

    def test_a_huge_promise_or_an_endless_line_takes_little_memory(self) -> None:
        for text, cause in [
            (SYMMETRIC + "1000000000 1000000000 1000000000\n1 1 1\n", "after 1 of its 1000000000"),
            (SYMMETRIC + "1000000000 1000000000 1\n1 1 1\n", "diagonal entry (2, 2) is 0"),
            (SYMMETRIC + "1000000001 1000000001 1\n", "number of rows must be an integer from 1 to 1000000000"),
            (SYMMETRIC + f"3 3 {10**30}\n", "number of entries"),
            (ARRAY + "1000000000 1000000000\n", "the limit is"),
        ]:
            with self.subTest(text):
                self.check_refusal(solve(text), cause)
        self.refused(run_on(CPU, PROGRAM, "/dev/zero"), 1, "/dev/zero:1: the line has over 65536 bytes")
        largest_child_in_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        self.assertLess(largest_child_in_kib, 2 << 20)


class Options(Case):
    def test_the_shared_options(self) -> None:
        self.check_shared_options(PROGRAM, "--side", "9")

    def test_each_mistake_gets_one_line(self) -> None:
        for option, value in [("--tolerance", "0"), ("--iterations", "0"), ("--blocks", "1025"), ("--side", "2049")]:
            self.refused(run([PROGRAM, option, value]), 2, option, value)
        self.refused(run([PROGRAM, "-", "--rhs", "-"]), 2, "both be standard input")
        self.refused(run([PROGRAM, "missing.mtx"]), 1, "missing.mtx: No such file")
        self.refused(run([PROGRAM, "."]), 1, "Is a directory")
        self.refused(run([PROGRAM, "-o", "missing/x.mtx"]), 1, "missing/x.mtx: No such directory")
        self.refused(solve(SMALL, "-o", "./a.mtx"), 2, "would replace the input a.mtx")

    def test_a_failure_leaves_an_older_solution_as_it_was(self) -> None:
        SOLUTION.write_text("older")
        self.refused(run_on(CPU, PROGRAM, "--iterations", "3", "-o", SOLUTION), 1, "no convergence")
        self.assertEqual(SOLUTION.read_text(), "older")


unittest.main()
