#!/usr/bin/env python3
"""Tests each piece of advice with programs that earn it, and with like ones that do not."""

import sys
import unittest

sys.dont_write_bytecode = True
from made_up import CPU_0, KERNELS, UPLOADS, file_of, span, spawn
from tracing import TraceTest

PLACE = r"\(Traced.cc:\d+\)"


class Advice(TraceTest):
    def advice(self, *arguments, env=None):
        return self.report(self.trace(*arguments, env=env).path).split(" Advice ")[1]

    def advice_on(self, events):
        return self.report(file_of(events)).split(" Advice ")[1]

    def test_a_lent_array_that_is_uploaded_again(self):
        for variant, name in [("same", "copy"), ("updated", "add")]:
            self.assertRegex(self.advice("reading", variant),
                             f'Argument 1 of "{name}" {PLACE} .* again and again: 20.0 MiB of its 24.0 MiB .* Use a Buffer')
        for variant in ["buffer", "refilled"]:
            self.assertNotIn("Buffer", self.advice("reading", variant))
        self.assertNotIn("Buffer", self.advice("reading", "same", env={"CERIA_ZERO_COPY": "1"}))

    def test_a_buffer_is_no_cure_for_a_lack_of_room(self):
        self.assertRegex(self.advice("thrashing", env={"CERIA_DEVICE_MEMORY": "3M"}), r"only if it fits.* \d+ evictions")
        self.assertNotIn("evict", self.advice("reading", "same"))

    def test_an_upload_is_held_against_its_share_of_a_launch_and_against_all_kernels(self):
        def advice(shared, later):
            supply = {"ph": "i", "cat": "argument", "name": "second",
                      "args": {"place": "second.cc:1", "argument": 1, "mode": "inout", "bytes": 8 << 20}}
            return self.advice_on([spawn(1, "first"), spawn(2, "second"), spawn(3, "third", "2"), supply,
                                   span("upload", "upload", UPLOADS, 0, 10, bytes=8 << 20),
                                   span("kernel", "first", KERNELS, 10, 10 + shared, ids="1-2"),
                                   span("kernel", "third", KERNELS, 50, 50 + later, ids="3")])

        self.assertIn("8.00 MiB in 10.0 ms, where the kernels took 4.00 ms", advice(8, 1))
        self.assertEqual(advice(30, 1), "Nothing stands out.")
        self.assertEqual(advice(8, 1000), "Nothing stands out.")

    def test_an_inout_upload_that_dominates(self):
        self.assertRegex(self.advice("writing", "inout"), f'Argument 2 of "churn" {PLACE} is `inout`.* 64.0 MiB .* `overwrite`')
        for variant in ["overwrite", "busy"]:
            self.assertEqual(self.advice("writing", variant), "Nothing stands out.")

    def test_a_kernel_that_did_not_fuse(self):
        for variant, env, cause in [("called", {}, "the source also calls it"), ("grouped", {}, "groups differ"),
                                    ("plain", {"CERIA_FUSE": "0"}, "CERIA_FUSE")]:
            self.assertRegex(self.advice("small", variant, env=env), f"{PLACE} did not fuse: .*{cause}")
        # A chain's tasks could not have shared a launch anyway.
        for variant in ["plain", "deep", "ragged", "chained"]:
            self.assertEqual(self.advice("small", variant), "Nothing stands out.")

    def test_a_wait_that_drains_the_pipeline(self):
        for wait in ["wait_all", "read"]:
            self.assertRegex(self.advice("stepping", wait),
                             rf"`{wait}` after the spawn at Traced.cc:\d+ drained the pipeline of gpu 0 \d+ times")
        self.assertRegex(self.advice("stepping", "max_in_flight"), "^- `max_in_flight` .* Raise that limit")
        self.assertEqual(self.advice("stepping", "never"), "Nothing stands out.")

    def test_waits_cost_nothing_between_long_kernels(self):
        def advice(copying):
            return self.advice_on([event for task, at in enumerate(range(0, 1000, 100), 1) for event in [
                spawn(task, "step", at=at), span("list", "list", 7, at, at + 99), span("wait", "wait", CPU_0, at, at + 99.5),
                span("upload", "upload", UPLOADS, at, at + copying),
                span("kernel", "step", KERNELS, at + copying, at + 99, ids=str(task))]])

        self.assertEqual(advice(1), "Nothing stands out.")
        self.assertIn("drained the pipeline of gpu 0 9 times", advice(40))


unittest.main()
