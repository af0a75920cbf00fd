#!/usr/bin/env python3
"""Runs the benchmarks at small sizes. They check their own results; no test here looks at a time."""

import json
import os
import re
import statistics
import sys
import unittest

sys.dont_write_bytecode = True
from program import NO_OPENCL, TestCase, run, take_path

BENCH = take_path("BENCH")
# The peers that the build found, separated by commas.
PEERS = set(filter(None, os.environ.get("BENCH_PEERS", "").split(",")))
# The workloads whose examples the build found the libraries for, in the same form.
OPTIONAL = set(filter(None, os.environ.get("BENCH_OPTIONAL", "").split(",")))

DEVICE_WORKLOADS = ["small", "uniform", "ragged", "chain", "latency", "stream", "pinned", "overlap", "budget", "words",
                    "idle", "images", "serving", "cg", "halos", "alignment", "particles", "lent-blocks"]
PLACEMENT_WORKLOADS = ["any-serial", "any-memory", "any-wide", "any-mixed"]
EXAMPLE_WORKLOADS = ["word_count", "wc", "sort", "fft", "heat", *OPTIONAL]
CUDA_WORKLOADS = ["cuda-cg", "cuda-small", "cuda-chain", "cuda-uniform", "cuda-irregular", "cuda-tiles", "cuda-narrow",
                  "cuda-frames", "cuda-large", "cuda-images", "cuda-serving",
                  *(["cuda-cholesky"] if "cholesky" in OPTIONAL else [])]
CPU_WORKLOADS = ["empty", "wait-for", "stencil", "recursion", "merge-sort", "wavefront", "scaling", "memory"]
NESTING_PEERS = {"recursion": {"oneTBB", "Taskflow"}, "merge-sort": {"oneTBB"}, "wavefront": {"Taskflow"}}


class Bench(TestCase):
    def check_row(self, row):
        self.assertEqual(set(row), {"workload", "title", "place", "unit", "contenders", "targets", "notes"})
        self.assertTrue(row["title"] and row["place"] and row["unit"])
        first = row["contenders"][0]
        self.assertTrue(first["name"].startswith("Ceria"))
        for one in row["contenders"]:
            samples = one["samples"]
            self.assertEqual(len(samples), 1 if row["workload"] == "memory" else 2)
            self.assertEqual((one["min"], one["max"]), (min(samples), max(samples)))
            self.assertAlmostEqual(one["median"], statistics.median(samples))
            if first["median"] > 0:
                self.assertAlmostEqual(one["ratio"], one["median"] / first["median"])
        for target in row["targets"]:
            self.assertEqual(set(target), {"text", "value", "met"})
            self.assertIn(target["met"], [True, False, None])
        if first["name"] == "Ceria, ANY":
            shares = re.search(r"CPU workers ran ([\d.]+)% of the tasks and devices ([\d.]+)%", row["notes"][0])
            self.assertAlmostEqual(float(shares[1]) + float(shares[2]), 100, delta=0.11)
        if "less their diagonal factors" in row["title"]:
            self.assertEqual(len(row["contenders"]), 4)
            self.assertGreater(min(one["min"] for one in row["contenders"]), 0)
        elif row["workload"] in ["word_count", "sort", "fft", "pi", "heat", "cholesky"]:
            ways = [f"Ceria, {way}" for way in ["ANY", "GPU", "all cores", "one core"]]
            self.assertEqual([one["name"] for one in row["contenders"]][:4], ways)
        if row["workload"] == "empty" and "chained" in row["title"] and "oneTBB" in PEERS:
            self.assertIn("[oneTBB, task_group]", row["targets"][-1]["text"])
        if row["workload"] == "budget":
            self.assertRegex(row["notes"][0], "lent.* 8 MiB up and 8 MiB down")
            self.assertRegex(row["notes"][1], r"Buffer.* [23]\d MiB up and [23]\d MiB down, with [1-9]\d* evictions")
        if row["workload"] in ["empty", "stencil"]:
            self.assertLessEqual(PEERS - {"Taskflow"}, {one["name"] for one in row["contenders"]})
        elif row["workload"] in NESTING_PEERS:
            self.assertEqual(len(row["targets"]), len(PEERS & NESTING_PEERS[row["workload"]]))
        elif row["workload"] != "serving" or not re.search("wait$|latency$", row["title"]):  # Their peers need CUDA.
            self.assertTrue(row["targets"])

    def test_every_workload_gets_right_results(self):
        report = json.loads(self.succeeded(run([BENCH, "--quick", "--json", "--repeat", "2"])))
        self.assertEqual(report["failed"], [])
        workloads = {*DEVICE_WORKLOADS, *PLACEMENT_WORKLOADS, *EXAMPLE_WORKLOADS, *CPU_WORKLOADS}
        self.assertEqual({row["workload"] for row in report["rows"]} - set(CUDA_WORKLOADS), workloads)
        for row in report["rows"]:
            with self.subTest(row=row["title"]):
                self.check_row(row)

    def test_the_table_holds_only_the_workloads_named(self):
        table = self.succeeded(run([BENCH, "--quick", "--repeat", "1", "memory"]))
        self.assertRegex(table, r"\A== .+ ==\n\nmemory: .*\n.*median.*\n  Ceria .*\n  target: .*\n  note: .*\n\n\Z")

    def test_without_a_device_the_cpu_workloads_still_run(self):
        result = run([BENCH, "--quick", "--json", "--repeat", "1", "chain", "memory"], NO_OPENCL)
        report = json.loads(result.stdout)
        self.assertEqual(result.returncode, 1)
        self.assertEqual((report["failed"], [row["workload"] for row in report["rows"]]), (["chain"], ["memory"]))
        self.assertIn("OpenCL device", result.stderr.decode())

    def test_without_a_card_the_cuda_workloads_are_left_out(self):
        result = run([BENCH, "--json", *CUDA_WORKLOADS], NO_OPENCL)
        report = json.loads(self.succeeded(result))
        self.assertEqual((report["failed"], report["rows"]), ([], []))
        self.assertEqual(re.findall(r"workload (\S+) is left out: .*CUDA", result.stderr.decode()), CUDA_WORKLOADS)

    def test_an_unknown_workload_is_refused_with_the_names(self):
        result = run([BENCH, "nonsense"])
        self.assertEqual(result.returncode, 2)
        self.assertIn("stencil", result.stderr.decode())


unittest.main()
