#!/usr/bin/env python3
"""Tests each piece of advice with programs that earn it, and with like ones that do not."""

import re
import sys
import unittest

sys.dont_write_bytecode = True
from made_up import CPU_0, KERNELS, UPLOADS, file_of, span, spawn
from tracing import TraceTest

PLACE = r"\(Traced.cc:\d+\)"
STEP = r"\(Steps.cc:\d+\)"
IN_PLACE = {"CERIA_ZERO_COPY": "1"}


class AdviceTest(TraceTest):
    def advice(self, *arguments, env=None):
        return self.report(self.trace(*arguments, env=env).path).split(" Advice ")[1]

    def advice_on(self, events):
        return self.report(file_of(events)).split(" Advice ")[1]

    def earns(self, pattern, *arguments, env=None):
        # A busy machine may stretch a kernel until all else is small beside it.
        for _ in range(3):
            if re.search(pattern, advice := self.advice(*arguments, env=env)):
                break
        self.assertRegex(advice, pattern)
        return advice

    def is_healthy(self, *arguments, env=None):
        self.assertEqual(self.advice(*arguments, env=env), "Nothing stands out.")


class Advice(AdviceTest):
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
            self.earns(f"{PLACE} did not fuse: .*{cause}", "small", variant, env=env)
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


class Steps(AdviceTest):
    """Each slow program has the variant that takes the advice beside it."""

    def test_a_chain_of_updates_to_many_ranges_wants_commute(self):
        self.earns(rf'^- Arguments 3 and 4 of "pair" {STEP}: `inout` on shared bytes made the run serial.* use `commute`.* '
                   "more than 4 updates", "particles", "inout")
        for variant in ["commute", "coloured"]:
            self.is_healthy("particles", variant)

    def test_a_chain_of_updates_to_one_range_wants_reduce(self):
        self.earns(rf'^- Argument 2 of "gather" {STEP}: .* of 1,001 tasks, 999 waited .* use `reduce`', "summing", "inout")
        self.earns(rf'^- Argument 2 of "nap" {STEP}: .* use `reduce`', "summing", "cpu")
        self.is_healthy("summing", "reduce")

    def test_steps_in_time_and_a_chain_on_the_only_worker_are_no_fault(self):
        self.is_healthy("summing", "steps")
        self.is_healthy("summing", "cpu", env={"CERIA_CPU_WORKERS": "1"})

    def test_a_chain_counts_only_if_its_tasks_waited_and_left_the_device_room(self):
        def advice(spawned_ahead, items):
            events = []
            for task in range(1, 51):
                links = {"after": str(task - 1), "updates": f"{task},{task - 1},2,{task}"} if task > 1 else {}
                events += [spawn(task, "sum", at=0 if spawned_ahead else 2 * task, **links),
                           span("kernel", "sum", KERNELS, 2 * task, 2 * task + 1, ids=str(task), items=items)]
            return self.advice_on(events)

        self.assertIn("49 waited", advice(True, 64))
        self.assertEqual([advice(False, 64), advice(True, 1 << 20)], ["Nothing stands out."] * 2)

    def test_reductions_to_many_ranges_take_many_folds(self):
        self.earns(rf'^- Arguments 3 and 4 of "pair" {STEP}: folding .* `commute` needs no', "particles", "reduce")

    def test_what_stops_a_solver_in_each_step(self):
        for variant, pattern in [
                ("value", rf'Argument 1 of "scale_by_value" {STEP} feeds the by-value parameter `factor` .* a pointer'),
                ("operator", rf'Argument 2 of "gather" {STEP}: the reduction is folded on the host.* `std::plus`'),
                ("read", r"`read` after the spawn at Steps.cc:\d+ drained .* Read less often")]:
            self.assertEqual(self.earns("^- " + pattern, "solving", variant).count("- "), 1)
        self.is_healthy("solving", "plain")
        self.is_healthy("harmless")

    def test_no_other_operator_helps_a_device_that_works_in_place(self):
        self.is_healthy("solving", "operator", env=IN_PLACE)

    def test_packed_tiles_want_pitched(self):
        packing = rf'Argument.* 3.* of "smooth" {STEP}: packing and unpacking tiles .*\d [mµn]?s\. '
        self.earns(packing + "Name each tile as `pitched", "stencil", "buffer")
        self.earns(packing + "Keep the array in a Buffer.* `pitched", "stencil", "lent")
        self.earns(packing + "Name each tile as `pitched", "stencil", "lent", env=IN_PLACE)
        self.is_healthy("stencil", "buffer, pitched")
        self.is_healthy("stencil", "lent, pitched", env=IN_PLACE)

    def test_pitched_is_no_cure_for_an_input_that_overlaps_an_output(self):
        report = self.report(self.trace("overwriting").path)
        self.assertRegex(report, r"smooth launch of pack 100 [\d.]+ .s 3 Steps.cc:\d+ .* Nothing stands out")

    def test_lent_ranges_that_overlap_want_a_buffer(self):
        self.earns(rf'^- Argument 1 of "window" {STEP}: lent memory was moved within .* Use a Buffer', "line", "lent")
        self.is_healthy("line", "buffer")

    def test_a_small_lent_array_that_is_uploaded_often(self):
        self.earns(rf'Argument 1 of "advance" {STEP} is lent memory that is uploaded again', "polling", "same")
        self.assertNotIn("Buffer", self.advice("polling", "refilled"))


unittest.main()
