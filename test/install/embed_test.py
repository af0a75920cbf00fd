#!/usr/bin/env python3
"""Tests ceria-embed, and how the library finds what it wrote."""

import os
import re
import shlex
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
from program import SCRATCH, TestCase, run, take_path

EMBED = take_path("CERIA_EMBED SHOW_SOURCE")
SHOW = take_path("CERIA_EMBED SHOW_SOURCE")
GCC = shlex.split(os.environ.get("CXX", "c++"))
STRICT = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-O2"]


def folder_with(files):
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def show(file, *modules, options="", text=""):
    return run([SHOW, file, options, *modules], input=text.encode())


class EmbedCase(TestCase):
    def generate(self, folder, *arguments):
        """The source, for arguments that count from `folder`."""
        source = folder_with({}) / "kernels.cc"
        self.succeeded(run(["env", "-C", folder, EMBED, "-o", source, *arguments]))
        return source

    def link(self, *sources, compiler=GCC):
        module = folder_with({}) / "kernels.so"
        self.succeeded(run([*compiler, *STRICT, "-shared", "-fPIC", *sources, "-o", module]))
        return module

    def module(self, files, *arguments):
        """A shared library that embeds the first of the files, all of which are then deleted."""
        folder = folder_with(files)
        source = self.generate(folder, next(iter(files)), *arguments)
        shutil.rmtree(folder)
        return self.link(source)


class Contents(EmbedCase):
    def check_as_on_disk(self, files, arguments=(), options="", compilers=(GCC,)):
        """Checks that the first file gives the same text embedded as on disk, but for the folder in its names."""
        folder, name = folder_with(files), next(iter(files))
        on_disk = run(["env", "-C", folder, SHOW, name, " ".join([*arguments, options])])
        self.assertEqual(on_disk.returncode, 0, on_disk.stderr)
        source = self.generate(folder, *arguments, "--", name)
        self.assertTrue(source.read_bytes().isascii())
        shutil.rmtree(folder)
        for compiler in compilers:
            with self.subTest(compiler=compiler):
                embedded = show(name, self.link(source, compiler=compiler), options=options)
                self.assertEqual(embedded.stdout, on_disk.stdout.replace(bytes(folder) + b"/", b""), embedded.stderr)
        return on_disk.stdout

    def test_headers_of_every_folder_and_branch_are_embedded(self):
        files = {
            "k.cl": '#include "a.h"\n#if N\n#include <a.h>\n#elif __has_include("b.h")\n#include "sub/c.h"\n#endif',
            "a.h": '#pragma once\n#include "a.h"\nint beside;',
            "b.h": "int only_asked_for;",
            "sub/c.h": '#include "../a.h"\n#if __has_include(<absent.h>)\nint in_sub;\n#endif',
            "more/a.h": "int in_more;",
        }
        text = self.check_as_on_disk(files, ["-Imore"], "-DN=2")
        for part in [b"#define N 2", b"int beside;", b"int in_more;", b"int in_sub;", b"#elif  1 ", b"#if  0 "]:
            self.assertIn(part, text)

    def test_cuda_keeps_the_includes_that_its_compiler_answers(self):
        text = self.check_as_on_disk({"k.cu": '#include "cuda_fp16.h"\n#include "own.cuh"', "own.cuh": "int own;"})
        self.assertRegex(text, rb'(?s)#include "cuda_fp16.h".*int own;')

    def test_ptx_is_embedded_as_it_is(self):
        self.assertEqual(self.check_as_on_disk({"k.PTX": ".version 8.0 /* open\r\n"}), b".version 8.0 /* open\n")

    def test_any_bytes_and_names_stay_text(self):
        awkward = b'// "; int x; ??/ )" \\0 \\ */ \x01' + b"1 " + bytes(range(14, 256)) + b"\r\n"
        name = '-a "b" \\ ??= é\u202e */ {0}.cl'
        text = self.check_as_on_disk({name: b"\xef\xbb\xbf" + awkward * 400}, compilers=[GCC, ["clang++"]])
        self.assertEqual(text.count(awkward[:-2]), 400)

    def test_the_notes_survive_what_toolchains_do(self):
        # Their sizes leave every remainder by four.
        names = [f"{n}.cl" for n in range(4)]
        source = self.generate(folder_with({name: "x" * (30 + n) for n, name in enumerate(names)}), *names)
        shrink = ["-fdata-sections", "-Wl,--gc-sections", "-s"]
        for compiler in [[*GCC, *shrink, "-flto"], [*GCC, *shrink, "-fuse-ld=gold"], ["clang++", *shrink]]:
            module = self.link(source, compiler=compiler)
            for n, name in enumerate(names):
                with self.subTest(compiler=compiler, name=name):
                    self.assertEqual(self.succeeded(show(name, module)), f'#line 1 "{name}"\n{"x" * (30 + n)}\n')

    def test_sources_can_be_joined_in_a_unity_build(self):
        folder = folder_with({"a.cl": "int a;", "b.cl": "int b;"})
        sources = [self.generate(folder, "a.cl"), self.generate(folder, "a.cl", "b.cl")]
        (folder / "unity.cc").write_text("".join(f'#include "{source}"\n' for source in sources))
        self.assertIn("int b;", self.succeeded(show("b.cl", self.link(folder / "unity.cc"))))


class Lookup(EmbedCase):
    def test_a_file_answers_to_the_end_of_its_path(self):
        module = self.module({"lib/gpu/blur.cl": "int found;"})
        for name in ["blur.cl", "./gpu/blur.cl", "../lib//gpu/blur.cl"]:
            self.assertIn("int found;", self.succeeded(show(name, module)))
        for name in ["lur.cl", "lib/blur.cl", "my/lib/gpu/blur.cl"]:
            self.refused(show(name, module), 1, "is not found")
        self.refused(show("blur.cl", module, module), 1, "is not found")

    def test_only_an_absolute_path_reaches_a_file_of_the_same_name_on_disk(self):
        module = self.module({"k.cl": '#include "h.h"\n#ifdef A\n#include "late.h"\n#endif', "h.h": "int own;"})
        strays = folder_with(dict.fromkeys(["k.cl", "h.h", "late.h"], "int stray;"))
        result = run(["env", "-C", strays, SHOW, "k.cl", f"-I{strays}", module], {"CERIA_KERNEL_PATH": str(strays)})
        text = self.succeeded(result)
        self.assertIn("int own;", text)
        self.assertIn('#error "the header late.h was not found when k.cl was embedded', text)
        self.assertNotIn("stray", text)
        self.assertIn("int stray;", self.succeeded(show(strays / "k.cl", module)))

    def test_a_name_that_fits_different_files_is_refused(self):
        files = {"one/k.cl": '#include "h.h"', "one/h.h": "int one;"}
        one, again = self.module(files), self.module(files)
        two = self.module({"two/k.cl": '#include "h.h"', "two/h.h": "int two;"})
        self.assertIn("int one;", self.succeeded(show("k.cl", one, again)))
        self.refused(show("k.cl", one, two), 1, f"one/k.cl of {one}", f"two/k.cl of {two}")
        self.assertIn("int two;", self.succeeded(show("two/k.cl", one, two)))

    def test_text_and_options_include_embedded_files(self):
        once = "#pragma once\nint once;"
        header = self.module({"first.h": '#include "once.h"\n#include "own.h"', "once.h": once, "own.h": "int a;"})
        kernel = self.module({"k.cl": '#include "once.h"\n#include "own.h"', "once.h": once, "own.h": "int b;"})
        self.assertIn("int a;", self.succeeded(show("-", header, text="#include <first.h>")))
        text = self.succeeded(show("k.cl", header, kernel, options="-include first.h"))
        self.assertEqual(re.findall(r"int (\w+);", text), ["once", "a", "b"])
        self.refused(show("-", header, text='#include "first.h"\n#include NAME'), 1, "<source>:2", "embedded")


class Command(EmbedCase):
    def test_the_depfile_lists_what_was_read(self):
        folder = folder_with({"a $#/k.cl": '#if A\n#include "link.h"\n#endif', "target.h": "", "unused.h": ""})
        (folder / "a $#/link.h").symlink_to("../target.h")
        source = self.generate(folder, "a $#/k.cl", "-d", "k.d")
        inputs = ["a\\ $$\\#/k.cl", "a\\ $$\\#/link.h", "target.h"]
        rule = " \\\n ".join([f"{source}:", *(f"{folder}/{name}" for name in inputs)])
        self.assertEqual((folder / "k.d").read_text(), rule + "\n")

    def test_what_could_not_be_built_is_refused_with_its_place(self):
        for text, causes in {
            '\n#include "absent.h"': ["k.cl:2", "absent.h is not found in"],
            "#if A\n#include NAME\n#endif": ["k.cl:2", "named by a macro", "cannot be embedded"],
            '#include "k.cl"': ["k.cl:1", "without guards"],
            "/* open": ["k.cl", "comment"],
            "k\0l": ["k.cl", "null bytes"],
        }.items():
            folder = folder_with({"k.cl": text})
            self.refused(run([EMBED, "-o", folder / "out.cc", folder / "k.cl"]), 1, *causes)
            self.assertFalse((folder / "out.cc").exists())

    def test_bad_arguments_are_refused_and_no_input_is_overwritten(self):
        files = {"k.cl": '#include "h.h"', "h.h": "int h;", "other.cl": "int other;", "a\nb.cl": ""}
        folder = folder_with(files)
        for arguments, status, cause in [
            ("k.cl", 2, "no output"),
            ("-o out.cc", 2, "no kernel file"),
            ("k.cl -o", 2, "-o lacks its value"),
            ("k.cl -o out.cc --colour", 2, "--colour"),
            ("k.cl -o out.cc -DN=1", 2, "-D"),
            ("k.cl -o out.cc --ptx sm_80", 2, "a number such as 80"),
            ("k.cl -o out.cc --options -DN=1", 2, "needs --ptx"),
            ("k.cl -o out.cc --ptx 80 --options -include\th.h", 2, "-include"),
            ("-o other.PTX k.cl", 2, "other.PTX"),
            ("k.cl -o out.cc --symbol a;b", 2, "a;b"),
            ("-o other.cl k.cl", 2, "other.cl"),
            ("-o ./h.h k.cl", 2, "h.h"),
            ("-o out.cc -d h.h k.cl", 2, "h.h"),
            ("-o out.cc absent.cl", 1, "cannot read absent.cl"),
            ("-o out.cc -d out.d a\nb.cl", 1, "line break"),
            ("-o absent/out.cc k.cl", 1, "No such file"),
            ("-o /dev/full k.cl", 1, "No space left"),
        ]:
            with self.subTest(arguments):
                self.refused(run(["env", "-C", folder, EMBED, *arguments.split(" ")]), status, cause)
        self.assertEqual({file.name: file.read_text() for file in folder.iterdir()}, files)
        self.assertIn("--depfile", self.succeeded(run([EMBED, "--help"])))


unittest.main()
