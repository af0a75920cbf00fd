#!/usr/bin/env python3
"""Runs mpi_test on several ranks. MODEL_SEED and MODEL_PROGRAMS choose the random programs."""

import os
import shutil
import sys
import unittest

sys.dont_write_bytecode = True
from ranks import BUILD, IS_OPEN_MPI, NO_OPENCL, SCRATCH, TWO_DEVICES, TestCase, mpirun

PROGRAM = BUILD / "test/mpi/mpi_test"
SEED = int(os.environ.get("MODEL_SEED", 0))
PROGRAMS = int(os.environ.get("MODEL_PROGRAMS", 100))


class LibraryCase(TestCase):
    def passes(self, ranks, *arguments, env=NO_OPENCL):
        output = self.succeeded(mpirun(ranks, [PROGRAM, *arguments], env))
        self.assertEqual(output.count("passed\n"), ranks)
        return output


class Model(LibraryCase):
    def test_random_programs_mean_what_they_do_serially(self):
        for ranks in [1, 2, 3]:
            with self.subTest(ranks=ranks):
                self.passes(ranks, "model", SEED + ranks * PROGRAMS, PROGRAMS)

    def test_with_enough_ranks_for_copies_to_be_passed_on(self) -> None:
        self.passes(5, "model", SEED + 5 * PROGRAMS, PROGRAMS // 2 + 1)

    def test_with_elements_on_a_device(self):
        self.passes(2, "model-device", SEED, PROGRAMS // 4 + 1, env={})

    def test_the_transfers_pass_the_managers_checks(self):
        self.passes(2, "model", SEED, PROGRAMS // 4 + 1, env={**NO_OPENCL, "CERIA_CHECK": "1"})


class Cases(LibraryCase):
    def test_the_cases(self):
        for ranks in [1, 2, 3]:
            with self.subTest(ranks=ranks):
                self.passes(ranks, "cases")

    def test_the_tree_on_eight_ranks(self) -> None:
        self.passes(8, "cases", "along_")

    def test_a_kernel_takes_pitched_tiles_scratch_and_an_offset(self):
        for zero_copy in ["0", "1"]:
            with self.subTest(zero_copy=zero_copy):
                self.passes(2, "kernel-forms", env={"CERIA_ZERO_COPY": zero_copy})

    def test_a_range_over_2_gib(self):
        self.passes(2, "huge")


class Endings(LibraryCase):
    def fails(self, way, *causes):
        result = mpirun(3, [PROGRAM, way])
        self.assertNotIn(result.returncode, [0, 70], result.stderr)
        # MPICH's launcher adds a report of its own, under a rule.
        self.assertEqual(result.stdout.partition(b"\n" + b"=" * 80)[0], b"")
        for cause in causes:
            self.assertIn(cause, result.stderr.decode())
        return result.returncode

    def test_the_program_may_start_and_finalise_mpi_itself(self):
        for level in ["serialized", "multiple"]:
            self.assertEqual(self.passes(2, level).count("got 42\n"), 4)

    def test_too_low_a_thread_level_is_refused(self):
        self.passes(1, "funneled")

    def test_tasks_end_before_the_process_does(self):
        self.assertIn("got 42\n", self.passes(2, "static"))
        self.assertEqual(self.succeeded(mpirun(2, [PROGRAM, "exit-together"])), "got 42\n")
        self.assertEqual(self.succeeded(mpirun(2, [PROGRAM, "exit-on-own-thread"])), "got 42\n")

    def test_a_task_that_is_never_spawned_gets_one_warning(self):
        result = mpirun(1, [PROGRAM, "forgotten"], NO_OPENCL)
        self.assertEqual(result.returncode, 0, result.stderr)
        (warning,) = [line for line in result.stderr.decode().splitlines() if "never spawned" in line]
        self.assertIn('rank 0: task "forgotten" (Endings.cc:', warning)

    def test_a_forked_child_is_refused_the_cluster_and_exits_cleanly(self):
        self.assertEqual(self.passes(2, "fork").count("got 42\n"), 2)

    def test_a_thread_that_one_rank_cannot_start_is_an_error_on_all(self):
        self.assertIn("got 42\n", self.passes(2, "no-thread"))
        self.assertEqual(self.fails("no-thread-at-exit", "rank 1 ends the job: it exits with 3"), 3)

    def test_a_rank_that_dies_ends_the_job(self):
        self.fails("killed")
        for kind in ["", "static-"]:
            self.fails(kind + "exit-in-task", "rank 1 ends the job: exit", "was called")
            self.assertEqual(self.fails(kind + "exit-3", "rank 1 ends the job: exit(3) was called"), 3)
        self.fails("static-exit-in-thread", "rank 1 ends the job: exit was called off the main thread")
        self.fails("exit-0", "the end of its Cluster on rank 1")

    def test_a_rank_that_stops_ends_the_job(self) -> None:
        result = mpirun(3, [PROGRAM, "stopped"], {**NO_OPENCL, "CERIA_MPI_TIMEOUT": "3"})
        self.assertNotIn(result.returncode, [0, 70], result.stderr)
        self.assertIn(b"rank 0 ends the job: rank 1 has not answered for 3 s", result.stderr)

    def test_a_rank_that_is_only_busy_is_not_taken_for_lost(self) -> None:
        for way in ["busy", "busy-serialized"]:
            self.assertIn("got 42\n", self.passes(2, way, env={**NO_OPENCL, "CERIA_MPI_TIMEOUT": "2"}))

    def test_a_malformed_timeout_is_refused_on_every_rank(self) -> None:
        result = mpirun(2, [PROGRAM, "relay"], {**NO_OPENCL, "CERIA_MPI_TIMEOUT": "1m"})
        self.assertEqual(result.stderr.count(b"CERIA_MPI_TIMEOUT must be a whole number of seconds"), 2, result.stderr)

    def test_an_exception_on_one_rank_is_heard_and_ends_the_job(self):
        self.fails("throw", "no such file", "the end of its Cluster on rank 1")
        self.fails("throw-unheard", "no such file", "the others did not follow")


class Machine(LibraryCase):
    def shares(self, ranks, *options, arguments=(), env=NO_OPENCL):
        env = {"CERIA_CPU_WORKERS": None, "CERIA_DEVICE_MEMORY": None, **env}
        lines = self.succeeded(mpirun(ranks, [*options, PROGRAM, "share", *arguments], env)).splitlines()
        found = [dict(field.split("=") for field in line.split()) for line in sorted(lines) if line != "passed"]
        return {name: [share[name] for share in found] for name in found[0]}

    def test_the_ranks_share_out_the_cores(self):
        (cores,) = map(int, self.shares(1, "--bind-to", "none")["workers"])
        for ranks in [1, 2, 3]:
            workers = list(map(int, self.shares(ranks)["workers"]))
            self.assertEqual(sum(workers), max(cores, ranks))
            self.assertLessEqual(max(workers) - min(workers), 1)

    def test_a_binding_or_a_count_that_was_asked_for_is_kept(self):
        core = min(os.sched_getaffinity(0))
        for binder in [["--bind-to", "hwthread"], ["taskset", "-c", core], [shutil.which("taskset"), "-c", core]]:
            share = self.shares(1, *binder)
            self.assertEqual((share["workers"], share["cores"]), (["1"], ["1"]))
        self.assertEqual(self.shares(2, env={**NO_OPENCL, "CERIA_CPU_WORKERS": "5"})["workers"], ["5", "5"])

    @unittest.skipUnless(IS_OPEN_MPI, "only Open MPI binds by default")
    def test_open_mpis_binding_is_lifted_unless_it_was_asked_for_in_some_way(self):
        everything = self.shares(1, "--bind-to", "none")["cores"]
        self.assertEqual(self.shares(1, arguments=["--map-by", "the program's own option"])["cores"], everything)

        one_core = self.shares(1, "--bind-to", "core")["cores"]
        for options in [["--map-by", "core"], ["--map-by", "slot:PE=1"], ["--bind-to", "core:if-supported"]]:
            self.assertEqual(self.shares(1, *options)["cores"], one_core, options)
        policy = {"OMPI_MCA_hwloc_base_binding_policy": "core", "PRTE_MCA_hwloc_default_binding_policy": "core"}
        self.assertEqual(self.shares(1, env={**NO_OPENCL, **policy})["cores"], one_core)

    @unittest.skipUnless(shutil.which("prterun"), "only Open MPI 5 tells its ranks the policy")
    def test_a_binding_from_a_file_of_parameters_is_kept(self):
        (SCRATCH / ".prte").mkdir()
        (SCRATCH / ".prte/mca-params.conf").write_text("hwloc_default_binding_policy = hwthread\n")
        self.assertEqual(self.shares(1, env={**NO_OPENCL, "HOME": SCRATCH})["cores"], ["1"])

    def test_the_ranks_share_out_the_devices(self):
        two = {**TWO_DEVICES, "CERIA_DEVICES": None, "OCL_ICD_VENDORS": "pocl.icd", "CUDA_VISIBLE_DEVICES": ""}
        share = self.shares(3, env={**two, "POCL_MEMORY_LIMIT": "1"})
        self.assertEqual(share["devices"], ["0", "1", "0"])
        self.assertEqual(share["device_memory"], [str(7 * 2**26), "0", str(7 * 2**26)])

        own_cards = ["sh", "-c", 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_RANK$PMI_RANK exec "$0" "$1"']
        share = self.shares(2, *own_cards, env=two)
        self.assertEqual((share["devices"], share["device_memory"]), (["", ""], ["0", "0"]))


unittest.main()
