#!/usr/bin/env python3
"""Tests that an installed Ceria is enough to build and run a program."""

import os
import shlex
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from program import SCRATCH, TestCase, run, take_path

BUILD = take_path("BUILD_FOLDER")
SOURCE = Path(__file__).resolve().parents[2]


class Install(TestCase):
    def test_twice_builds_from_the_installed_files_alone(self):
        stage = SCRATCH / "stage"
        self.succeeded(run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage]))
        (description,) = stage.rglob("ceria.pc")
        (header,) = stage.rglob("ceria/ceria.h")
        libraries = description.parents[1]
        self.assertTrue(list(libraries.glob("libceria.*")))

        query = ["pkg-config", f"--define-variable=prefix={header.parents[2]}", "--cflags", "--libs", "ceria"]
        flags = shlex.split(self.succeeded(run(query, {"PKG_CONFIG_PATH": str(description.parent)})))
        self.assertIn(f"-I{header.parents[1]}", flags)
        self.assertIn(f"-L{libraries}", flags)

        compiler = shlex.split(os.environ.get("CXX", "c++"))
        self.succeeded(run([*compiler, "-std=c++20", SOURCE / "examples/twice/twice.cc", "-o", "twice", *flags]))
        search = os.pathsep.join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
        result = run([SCRATCH / "twice"], {"LD_LIBRARY_PATH": search, "CERIA_KERNEL_PATH": str(SOURCE / "kernels")})
        self.assertIn("8 -> 32", self.succeeded(result))


unittest.main()
