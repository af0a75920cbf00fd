#!/usr/bin/env python3
"""Installs the build, and uses it in a folder other than the prefix that it was configured for."""

import json
import re
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from projects import BUILD, CLANG, GCC, HAS_MPI, OPENCL, SCRATCH, SOURCE, ProjectCase, copy_of, new_folder, run

PREFIX = SCRATCH / "moved"
OPTIONS = {o["name"]: o["value"] for o in json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
LIBRARIES = PREFIX / OPTIONS["libdir"]
EXAMPLES = PREFIX / OPTIONS["libexecdir"] / "ceria"
IS_SHARED = OPTIONS["default_library"] != "static"
HAS_CUDA = (BUILD / "test/cuda/late_libraries").exists()
HAS_EXAMPLES = (BUILD / "examples/twice/twice").exists()


def setUpModule():
    stage = SCRATCH / "stage"
    result = run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage])
    assert result.returncode == 0, result.stdout + result.stderr
    (stage / OPTIONS["prefix"].lstrip("/")).rename(PREFIX)
    # These alone name the prefix.
    for file in PREFIX.rglob("*.pc"):
        file.write_text(file.read_text().replace(f"prefix={OPTIONS['prefix']}\n", f"prefix={PREFIX}\n"))


def names_in(symbol):
    """The namespaces, classes and function that a mangled name starts with."""
    start = re.match(r"_Z(T[ISV])?NK?[RO]?", symbol)
    names, rest = [], symbol[start.end():] if start else ""
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        names, rest = [*names, rest[length.end():end]], rest[end:]
    return names


class PkgConfig(ProjectCase):
    def test_a_program_builds_from_the_installed_files_alone(self):
        program = self.compile_with_pkg_config(PREFIX, GCC, "ceria", SOURCE / "examples/twice/twice.cc")
        self.assertIn("8 -> 32", self.call(program, env={"CERIA_KERNEL_PATH": str(SOURCE / "kernels")}))

    @unittest.skipUnless(HAS_MPI, "it was built without MPI")
    def test_so_does_the_mpi_program_of_the_docs(self):
        self.check_sum(self.compile_with_pkg_config(PREFIX, GCC, "ceria-mpi", self.write_sum(new_folder())))


class CMake(ProjectCase):
    def test_a_project_that_another_compiler_builds(self):
        project = copy_of("project")
        program = self.check_saxpy(project, self.configure_with_cmake(project, PREFIX, CLANG))
        self.assertEqual(self.call(program, env=OPENCL), "5\n")
        result = run([program, "-Dy=1"], OPENCL)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"kernels/saxpy.cl:3:", result.stderr)

    @unittest.skipUnless(HAS_MPI, "it was built without MPI")
    def test_the_mpi_component(self):
        self.check_mpi_through_cmake(PREFIX, GCC)

    @unittest.skipUnless(HAS_CUDA, "it was built without CUDA")
    def test_ptx_is_built_ahead_of_time(self):
        project = new_folder()
        (project / "k.cu").write_text("#include <vector>\n__global__ void k(int* x) { *x = N; }")
        (project / "CMakeLists.txt").write_text("""
            cmake_minimum_required(VERSION 3.20)
            project(ahead CXX)
            find_package(ceria REQUIRED)
            add_library(ahead SHARED)
            ceria_embed_kernels(ahead k.cu PTX 80 OPTIONS "-DN=\\"1200 + 34\\" -lineinfo" -DN=5678)""")
        self.call(*self.configure_with_cmake(project, PREFIX, GCC))
        library = (project / "build/libahead.so").read_bytes()
        for part in [b".target sm_80", b", 1234;", b", 5678;"]:
            self.assertTrue(part in library, part)
        (depfile,) = project.glob("build/ceria_kernels_*.d")
        self.assertRegex(depfile.read_text(), r"/vector\s")

    def test_which_requests_it_meets(self):
        requests = {"0.1": 1, "0.1.0 EXACT": 1, "0...<1": 1, "0...0.1": 1, "OPTIONAL_COMPONENTS moon": 1}
        requests |= dict.fromkeys(["0.0", "0.1.1", "0.2", "0...<0.1", "0.2...1", "COMPONENTS moon"], 0)
        lines = ["cmake_minimum_required(VERSION 3.20)", "project(requests CXX)"]
        for request in requests:
            lines += [f"find_package(ceria {request} QUIET)", f'message(STATUS "{request}: ${{ceria_FOUND}}")']
        project = new_folder()
        (project / "CMakeLists.txt").write_text("\n".join(lines))
        output = self.call("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={PREFIX}", "-GNinja")
        for request, is_met in requests.items():
            self.assertIn(f"-- {request}: {is_met}\n", output)


@unittest.skipUnless(IS_SHARED, "it was built as a static library")
class Libraries(ProjectCase):
    def test_only_what_the_public_headers_mark_is_exported(self):
        code = re.sub(r"//.*", "", "".join(header.read_text() for header in (PREFIX / "include").rglob("*.h")))
        marked = set(re.findall(r"(?:class|struct) CERIA_API (\w+)", code))
        marked |= set(re.findall(r"CERIA_API [^(){};]*?(\w+)\(", code))
        words = set(re.findall(r"\w+", code))
        for library, known in [("libceria.so", "TaskManager"), ("libceria-mpi.so", "Cluster")][: 1 + HAS_MPI]:
            symbols = self.call("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARIES / library).split()
            self.assertTrue(any(known in names_in(symbol) for symbol in symbols))
            # The library stands in front of the C library's, as docs/hosting.md explains.
            self.assertEqual("exit" in symbols, library == "libceria.so")
            for_c = {symbol for symbol in symbols if symbol.startswith("ceria_")}
            self.assertEqual(for_c, {name for name in marked if name.startswith("ceria_") and library == "libceria.so"})
            for symbol in set(symbols) - for_c - {"exit"}:
                names = names_in(symbol)
                own = [name for name in names if name not in ["ceria", "detail", "mpi"]]
                with self.subTest(library=library, symbol=symbol):
                    self.assertEqual(names[:1], ["ceria"])
                    self.assertTrue(marked.intersection(own))
                    self.assertLessEqual(set(own), words)

    def test_the_library_needs_neither_mpi_nor_cuda_to_load(self):
        self.assertNotRegex(self.call("ldd", LIBRARIES / "libceria.so"), "libmpi|libcuda|libnv")


class Programs(ProjectCase):
    def test_nothing_but_ceria_is_put_on_the_path(self):
        self.assertLessEqual({program.name for program in (PREFIX / "bin").iterdir()}, {"ceria", "ceria-embed"})

    @unittest.skipUnless((BUILD / "tools/ceria/ceria").exists(), "it was built without the command")
    def test_the_command_builds_a_kernel(self):
        self.assertIn("twice_in_place", self.call(PREFIX / "bin/ceria", "check", SOURCE / "kernels/twice.cl"))

    @unittest.skipUnless(HAS_EXAMPLES, "it was built without the examples")
    def test_every_example_has_its_libraries_and_its_kernels(self):
        def companions(folder):
            return {file.name for file in folder.iterdir() if file.suffix in [".cl", ".cu", ".so"]}

        targets = json.loads((BUILD / "meson-info/intro-targets.json").read_text())
        programs = [target for target in targets if target["type"] == "executable" and target["build_by_default"]]
        built = [Path(target["filename"][0]) for target in programs]
        examples = [program for program in built if BUILD / "examples" in program.parents]
        self.assertEqual({folder.name for folder in EXAMPLES.iterdir()}, {program.name for program in examples})
        for program in examples:
            with self.subTest(program.name):
                folder = EXAMPLES / program.name
                self.assertEqual(companions(folder), companions(program.parent))
                for binary in [folder / program.name, *folder.glob("*.so")]:
                    needs = self.call("ldd", binary)
                    # NVIDIA's driver comes with a card, and a module that needs it is loaded only where there is one.
                    self.assertNotIn("not found", needs.replace("libcuda.so.1 => not found", ""))
                    for path in re.findall(r"libceria\S* => (\S+)", needs):
                        self.assertEqual(Path(path).resolve().parent, LIBRARIES)

    @unittest.skipUnless(HAS_EXAMPLES, "it was built without the examples")
    def test_an_example_runs_through_a_link_in_any_folder(self):
        (SCRATCH / "link").symlink_to(EXAMPLES / "twice/twice")
        self.assertIn("8 -> 32", self.call(SCRATCH / "link"))

    @unittest.skipUnless((BUILD / "examples/pi/pi").exists(), "it was built without pi")
    def test_an_example_finds_the_headers_of_its_kernel(self):
        self.assertIn("3.1", self.call(EXAMPLES / "pi/pi", "--on", "gpu", "--samples", "100000"))


unittest.main()
