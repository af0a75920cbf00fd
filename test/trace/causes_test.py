#!/usr/bin/env python3
"""Tests that a trace puts each copy and fold down to the right command, and the table that a report makes of them."""

import collections
import json
import sys
import unittest

sys.dont_write_bytecode = True
from made_up import KERNELS, file_of, span, spawn
from tracing import CERIA, TraceTest, new_path, run


def cause(work, **arguments):
    return {"ph": "i", "cat": "cause", "name": work, "tid": 8, "ts": 0, "args": {"count": 1, **arguments}}


def sums(trace, field):
    """By command, argument and work."""
    commands = [event["name"] for event in trace.events if event.get("cat") == "spawn"
                for _ in range(event["args"]["tasks"])]
    totals = collections.Counter()
    for event in trace.of("cause"):
        facts = event["args"]
        totals[commands[facts["task"] - 1] if "task" in facts else None, facts.get("argument"), event["name"]] += facts[field]
    return totals


class Recorded(TraceTest):
    def test_every_byte_that_a_device_copied_has_a_cause(self):
        for scenario in [("particles", "reduce"), ("stencil", "lent"), ("line", "lent"), ("solving", "read"), ("mixed",),
                         ("replayed",)]:
            trace = self.trace(*scenario)
            caused = collections.Counter()
            for event in trace.of("cause"):
                caused[event["name"].replace("table", "upload")] += event["args"]["bytes"]
            for kind in ["upload", "download", "move", "fill"]:
                self.assertEqual(caused[kind], sum(span["args"]["bytes"] for span in trace.of(kind)), (scenario, kind))

    def test_the_counts_are_the_managers(self):
        for env in [{}, {"CERIA_FUSE": "0"}]:
            trace = self.trace("particles", "reduce", env=env)
            counts = collections.Counter()
            for (command, _, work), count in sums(trace, "count").items():
                self.assertEqual(command, None if work == "table" else "pair")
                counts[work == "launch"] += count
            self.assertEqual(f"{counts[True] + len(trace.of('kernel'))} {counts[False]}", trace.output.strip())

    def test_each_argument_gets_its_own(self):
        counts = sums(self.trace("solving", "operator"), "count")
        self.assertEqual({key: count for key, count in counts.items() if count > 2},
                         {("gather", 2, "fill"): 30, ("gather", 2, "download"): 30, ("gather", 2, "host fold"): 30,
                          ("scale", 1, "upload"): 30})

    def test_a_fold_is_its_reducers_and_so_is_the_download_of_its_target(self):
        trace = self.trace("solving", "value")
        counts = sums(trace, "count")
        # On a busy machine the first kernels seem slow. A download may then miss its writer's list.
        late = counts[None, None, "download"]
        self.assertLessEqual(late, 3)
        self.assertEqual((counts["gather", 2, "launch"], counts["gather", 2, "download"] + late), (30, 30))
        self.assertEqual({span["name"] for span in trace.of("fold")}, {"fold_sum_uint"})

    def test_a_device_that_works_in_place_copies_only_tiles_that_are_packed(self):
        in_place = {"CERIA_ZERO_COPY": "1"}
        self.assertRegex(self.report(self.trace("stencil", "lent", env=in_place).path),
                         r"smooth launch of pack \d+ [\d.]+ .s 3, 4 Steps.cc:\d+")
        self.assertNotIn("Copies and folds", self.report(self.trace("stencil", "lent, pitched", env=in_place).path))

    def test_a_download_for_a_view_is_no_tasks(self):
        trace = self.trace("solving", "viewed")
        self.assertEqual(sums(trace, "bytes")[None, None, "download"], 128)
        self.assertIn("(no task) download 1 128 B", self.report(trace.path))


class Reported(TraceTest):
    TASKS = [spawn(1, "halo", ";", 2), span("kernel", "halo", KERNELS, 0, 1, ids="1-2")]

    def test_sums_of_lists_and_arguments_and_any_kernel_of_cerias_own(self):
        report = self.report(file_of([
            *self.TASKS, cause("move", task=1, argument=1, bytes=1024, count=3, took=2000),
            cause("move", task=2, argument=2, bytes=2048, count=4, took=1000),
            cause("launch", task=1, argument=2, range="tile", detail="pack", count=500, took=900),
            cause("of a later version", task=1)]))
        self.assertIn("place halo move 7 3.00 KiB 3.00 ms 1, 2 halo.cc:1 halo launch of pack 500 900 µs 2 halo.cc:1 Workers",
                      report)
        self.assertIn('Argument 2 of "halo" (halo.cc:1): packing and unpacking tiles took 500 launches and copies', report)

    def test_names_stay_text(self):
        report = self.report(file_of([spawn(1, "a\x1b[2J"), span("kernel", "a", KERNELS, 0, 1, ids="1"),
                                      cause("launch", task=1, argument=1, range="tile", detail="b\x1b", count=500)]))
        self.assertIn(r"a\x1b[2J launch of b\x1b 500", report)
        self.assertNotIn("\x1b", report)

    def test_a_trace_from_before_causes_opens_whole_and_a_merged_one_keeps_them(self):
        path, merged, older = self.trace("particles", "inout").path, new_path(), new_path()
        report = self.report(path, "--merge", merged)
        self.assertEqual(self.report(merged), report)
        whole = json.loads(path.read_text())
        whole["traceEvents"] = [event for event in whole["traceEvents"] if event.get("cat") != "cause"]
        for event in whole["traceEvents"]:
            for key in ["updates", "items"]:
                event.get("args", {}).pop(key, None)
        older.write_text(json.dumps(whole))
        before, after = report.split("Copies and folds")[0], report[report.index("Workers"):report.index("Advice")]
        self.assertEqual(self.report(older), before + after + "Advice Nothing stands out.")

    def test_damage_is_named(self):
        for events, why in [([cause("move", task=3)], "before its spawn"),
                            ([spawn(3, "a", updates="3,9,1,2")], "before its spawn"),
                            ([spawn(3, "a", updates="1,3,1,2")], "out of order")]:
            self.refused(run([CERIA, "report", file_of(self.TASKS + events)]), 1, why)


unittest.main()
