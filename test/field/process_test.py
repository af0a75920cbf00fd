#!/usr/bin/env python3
"""The cache, locales, exits and signals, over whole processes that share the driver's own cache."""

import os
import platform
import shutil
import signal
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import program

CLIENT = program.take_path("FIELD_CLIENT")
KERNEL = "typedef int T;\nkernel void answer(global T* x) { *x += %s; }\n"


class Case(program.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=program.SCRATCH))
        self.cache = self.folder / "cache"
        self.write("k.cl", KERNEL % "42")

    def write(self, name, text):
        """Writes a file whose time does not show that it has changed."""
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        os.utime(file, (1e9, 1e9))

    def run_client(self, *habit, options="", **env):
        return program.run([CLIENT, self.folder / "k.cl", options, *habit], {"CERIA_CACHE_DIR": self.cache, **env})

    def output(self, *habit, **settings):
        return self.succeeded(self.run_client(*habit, **settings)).strip()

    def entries(self):
        return sorted(self.cache.glob("*.ceria"))


class Cache(Case):
    def test_the_new_code_runs_whatever_changes(self):
        probe = '#if !__has_include("extra.h")\n#define EXTRA 0\n#else\n#include "extra.h"\n#endif\n'
        kernel = '#include "outer.h"\n' + probe + KERNEL % "%d + INNER + FORCED + EXTRA"
        self.write("k.cl", kernel % 1)
        self.write("lib/outer.h", "#include <inner.h>\n")
        self.write("lib/inner.h", "#define INNER 10\n")
        self.write("lib/forced.h", "#define FORCED 100\n")
        options = f"-I {self.folder}/first -I {self.folder}/lib -include forced.h"
        self.assertEqual(self.output(options=options), "111 built=1 hits=0")
        self.assertEqual(self.output(options=options), "111 built=0 hits=1")
        for name, text, answer in [
            ("k.cl", kernel % 2, 112),
            ("lib/inner.h", "#define INNER 20\n", 122),
            ("lib/forced.h", "#define FORCED 200\n", 222),
            ("first/inner.h", "#define INNER 30\n", 232),
            ("extra.h", "#define EXTRA 1000\n", 1232),
        ]:
            self.write(name, text)
            self.assertEqual(self.output(options=options), f"{answer} built=1 hits=0", name)

    def test_another_driver_has_its_own_entry(self):
        # PoCL has two drivers for the CPU.
        for counts in "built=1 hits=0", "built=0 hits=1":
            for driver in "pthread", "basic":
                self.assertEqual(self.output(POCL_DEVICES=driver, CERIA_DEVICES="portable"), f"42 {counts}")
        self.assertEqual(len(self.entries()), 2)

    def test_options_that_a_driver_takes_from_the_environment_have_their_own_entries(self):
        self.output()
        for name in "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND", "CL_CONFIG_USE_FAST_RELAXED_MATH":
            self.assertEqual(self.output(**{name: "0"}), "42 built=1 hits=0", name)
        self.assertEqual(self.output(AMD_OCL_BUILD_OPTIONS="1"), "42 built=1 hits=0")
        self.assertEqual(self.output(AMD_OCL_BUILD_OPTIONS="0", UNRELATED="1"), "42 built=0 hits=1")

    def test_a_damaged_entry_is_rebuilt(self):
        self.output()
        (entry,) = self.entries()
        sound = entry.read_bytes()
        half = len(sound) // 2
        for damaged in b"", sound[:-1], sound[:half] + bytes(byte ^ 1 for byte in sound[half:]):
            entry.write_bytes(damaged)
            self.assertEqual(self.output(), "42 built=1 hits=0")
        self.assertEqual(self.output(), "42 built=0 hits=1")

    def test_a_folder_that_cannot_be_written_costs_only_the_build(self):
        # Unlike a mode without the write bit, these stop root too.
        for self.cache in Path("/proc/self"), self.folder / "k.cl" / "below":
            self.assertEqual(self.output(), "42 built=1 hits=0")

    def test_many_processes_fill_a_missing_folder_at_once(self):
        self.cache = self.folder / "not" / "yet" / "there"
        with ThreadPoolExecutor(8) as pool:
            outputs = list(pool.map(lambda i: self.output(options=f"-DUNUSED={i % 2}"), range(8)))
        self.assertEqual([output.split()[0] for output in outputs], ["42"] * 8)
        self.assertEqual(len(self.entries()), 2)
        for i in range(2):
            self.assertEqual(self.output(options=f"-DUNUSED={i}"), "42 built=0 hits=1")


class Locale(Case):
    def setUp(self):
        super().setUp()
        # The least that makes a locale, so that none needs to be installed. localedef warns of the missing parts.
        self.write("commas.txt", 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
        self.write("ascii.txt", "CHARMAP\n" + "".join(f"<U{c:04X}> \\x{c:02x}\n" for c in range(128)) + "END CHARMAP\n")
        subprocess.run(
            ["localedef", "--quiet", "-c", "-f", "./ascii.txt", "-i", "./commas.txt", "./commas"],
            cwd=self.folder,
            check=False,
        )
        self.commas = {"LOCPATH": self.folder, "LC_ALL": None, "LANG": "C", "LC_NUMERIC": "commas"}

    def test_a_build_and_its_entry_are_the_same_with_commas(self):
        self.write("k.cl", "\n" * 1233 + KERNEL % "__LINE__ * SCALE")
        self.assertEqual(self.output("commas", options="-DSCALE=2.5f", **self.commas), "3087 built=1 hits=0")
        self.assertEqual(self.output(options="-DSCALE=2.5f"), "3087 built=0 hits=1")
        shutil.rmtree(self.cache)
        self.output(options="-DSCALE=2.5f")
        self.assertEqual(self.output("commas", options="-DSCALE=2.5f", **self.commas), "3087 built=0 hits=1")

    def test_a_log_has_plain_line_numbers_with_commas(self):
        self.write("empty.h", "")
        self.write("k.cl", "\n" * 1232 + '#include "empty.h"\n' + KERNEL % "oops")
        self.assertIn(b"k.cl:1235:", self.run_client("commas", **self.commas).stderr)


class Exit(Case):
    def test_tasks_end_and_handles_stay_usable(self):
        for habit in "handles", "leak", "exit":
            for zero_copy in "01":
                with self.subTest(habit=habit, zero_copy=zero_copy):
                    self.assertEqual(self.output(habit, CERIA_ZERO_COPY=zero_copy), "at exit: done 21000 21000")

    def test_a_kernel_that_has_timed_out_does_not_hold_the_process(self):
        for way in "return", "exit", "thread":
            with self.subTest(way=way):
                file = self.folder / way
                result = program.run([CLIENT.with_name("field_late_kernel"), way, file])
                self.assertEqual(result.returncode, 7, result.stderr)
                self.assertEqual((sorted(result.stdout.split()), file.read_text()), ([b"stdio", b"stream"], "file\n"))

    def test_the_driver_does_not_hold_a_forked_child(self):
        result = program.run([CLIENT.with_name("field_late_kernel"), "fork", self.folder / "unused"])
        self.assertEqual(result.returncode, 7, result.stderr)


class Signals(Case):
    def run_habit(self, habit, **env):
        return program.run([CLIENT.with_name("field_signals"), habit], env)

    def test_handlers_defaults_and_the_signal_stack_stay(self):
        for habit in "keep", "keep-stack":
            self.assertEqual(self.succeeded(self.run_habit(habit)), "heard 2\n")

    def test_they_stay_when_the_first_compiling_is_for_a_launch(self):
        # Without its own handler, PoCL 3.1 does not start LLVM's until it compiles. Cached programs put that off.
        self.succeeded(self.run_habit("keep-no-zero"))
        late = {"POCL_SIGFPE_HANDLER": "0", "POCL_CACHE_DIR": self.folder / "pocl"}
        self.assertEqual(self.succeeded(self.run_habit("keep-no-zero", **late)), "heard 2\n")

    def test_a_handler_that_is_installed_while_the_driver_loads_stays(self):
        self.assertEqual(self.succeeded(self.run_habit("while-loading")), "kept\n")

    @unittest.skipUnless(platform.machine() == "x86_64", "other processors raise no signal for a division by zero")
    def test_a_division_by_zero_is_harmless_in_a_kernel_and_raises_sigfpe_in_a_task(self):
        for habit, status, ending in [
            ("default", -signal.SIGFPE, ""),
            ("sent", -signal.SIGFPE, ""),
            ("early-handler", 0, "handled\n"),
            ("late-handler", 0, "handled\n"),
            ("chain", 0, "passed on\nhandled another cause\n"),
        ]:
            with self.subTest(habit=habit):
                result = self.run_habit(habit)
                self.assertEqual((result.returncode, result.stdout.decode()), (status, "kernels survived\n" + ending))


if __name__ == "__main__":
    unittest.main()
