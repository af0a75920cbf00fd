#!/usr/bin/env python3
"""Tests `ceria info`, `ceria check` and `ceria cache`."""

import json
import re
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from tracing import CERIA, NO_OPENCL, SCRATCH, TraceTest, new_path, run, run_traced


def file_with(suffix, text):
    path = new_path(suffix)
    path.write_bytes(text.encode())
    return path


def info(env=None):
    return json.loads(run([CERIA, "info", "--json"], env).stdout)


class Info(TraceTest):
    def test_text_and_json_have_the_devices_and_the_settings_in_force(self):
        env = {"CERIA_CPU_WORKERS": "3", "CERIA_FUSE": "0", "CERIA_DEVICES": "0", "CERIA_KERNEL_PATH": 'a"b:c'}
        found = info(env)
        self.assertEqual(found["workers"], {"cpu": 3, "devices": 1})
        self.assertEqual((found["settings"]["fuse"], found["settings"]["kernel_path"]), (False, 'a"b:c'))
        self.assertEqual(found["devices"][0]["used_as"], "gpu(0)")
        self.assertGreaterEqual(found["devices"][0]["limits"]["OpenCL"]["max_group_size"], 256)
        text = self.succeeded(run([CERIA, "info"], env))
        self.assertIn(f"0: {found['devices'][0]['name']}, in use as gpu(0)", text)
        self.assertRegex(text, r"CERIA_FUSE +set +0\n")

        config = (Path(__file__).resolve().parents[2] / "TaskManager/include/ceria/Config.h").read_text()
        self.assertEqual(list(found["settings"]), re.findall(r"(\w+) = detail::default_", config))

    def test_a_bad_setting_is_named(self):
        self.refused(run([CERIA, "info"], {"CERIA_FUSE": "yes"}), 1, "CERIA_FUSE")
        result = run([CERIA, "info"], {"CERIA_DEVICES": "abacus"})
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"abacus", result.stderr)
        self.assertIn(b"not in use", result.stdout)

    def test_a_missing_gpu_is_explained(self):
        vendors, libraries = new_path(" it's; new"), new_path("")
        libraries.mkdir()
        env = {**NO_OPENCL, "OCL_ICD_VENDORS": str(vendors)}
        notes = lambda: " ".join(info(env)["backends"]["OpenCL"]["notes"])
        self.assertRegex(notes(), "pocl-opencl-icd|no \\w+.icd")
        self.assertIn("OCL_ICD_VENDORS", notes())

        # Any library will do for a driver that is never called.
        maps = Path("/proc/self/maps").read_text()
        (libraries / "libnvidia-opencl.so.1").symlink_to(re.search(r"/\S+/libm[.-]\S+", maps)[0])
        env["LD_LIBRARY_PATH"] = str(libraries)
        (cure,) = re.findall(r".*echo libnvidia.*", self.succeeded(run([CERIA, "info"], env)))
        self.succeeded(run(["sh", "-c", cure]))
        self.assertEqual((vendors / "nvidia.icd").read_text(), "libnvidia-opencl.so.1\n")
        self.assertIn("is registered, but shows no card", notes())
        (vendors / "other.icd").write_text("libgone.so\n")
        self.assertRegex(notes(), "other.icd names a driver that does not load .*libgone.so")
        env["OCL_ICD_VENDORS"] = str(vendors / "other.icd")
        self.assertIn("Unset OCL_ICD_VENDORS", notes())

    def test_cuda_has_devices_or_a_cause(self):
        cuda = info()["backends"]["CUDA"]
        self.assertNotEqual(cuda["devices"] == 0, cuda["notes"] == [])


class Check(TraceTest):
    def test_kernels_are_listed_with_why_they_do_not_fuse(self):
        source = file_with(".cl", "\ufeff" + """
            #define MAKE(name) kernel void name(global int* x) {}
            kernel void plain(TYPE a, global const float* x) {}
            kernel void inner(global int* x) {}
            kernel void outer(global int* x) { inner(x); }
            MAKE(made)
            kernel void picture(read_only image1d_array_t image) {}""".replace("\n", "\r\n"))
        meddler = file_with(".cl", "#ifndef get_global_id\nkernel void k(global int* x) {}\n#endif")
        text = " ".join(self.succeeded(run([CERIA, "check", source, meddler, "--options", "-DTYPE=short"])).split())
        for part in ["plain(short a, global const float* x) fuses", "outer(global int* x) fuses",
                     "inner(global int* x) does not fuse: the source also calls it",
                     "made(global int* x) does not fuse: a macro makes its name", "cannot run: Ceria cannot pass",
                     "k(global int* x) does not fuse: the source names `get_global_id` in `#ifndef`"]:
            self.assertIn(part, text)

    def test_errors_name_the_file_and_line(self):
        header = file_with(".h", "\n\nint broken(void) { return missing; }\n")
        source = file_with(".cl", f'#include "{header.name}"\nkernel void k(global int* x) {{ x[0] = absent; }}')
        result = run([CERIA, "check", source.name, "nowhere.cl"])
        self.assertEqual(result.returncode, 1)
        for path, line, word in [(header, 3, "missing"), (source, 2, "absent")]:
            self.assertRegex(result.stderr.decode(), rf"(?m)^(\S*/)?{path.name}:{line}:\d+: error: .*{word}")
        self.assertIn(b"nowhere.cl", result.stderr)
        self.refused(run([CERIA, "check", source], NO_OPENCL), 1, "needs an OpenCL device")

    def test_cuda_files_build_with_no_card(self):
        good = file_with(".cu", "template <class T> __global__ void fill(T* x) { x[threadIdx.x] = 1; }\n"
                                "__global__ void scale(float a, float* x) { x[threadIdx.x] *= a; }")
        result = run([CERIA, "check", good])
        if re.search(b"built without CUDA|install the CUDA", result.stderr):
            self.refused(result, 1, good.name)
            self.skipTest("there is no CUDA toolkit")
        self.assertRegex(self.succeeded(result), r"scale\(float.*, float\*.*\)\n +fuses\n +merges with other")
        self.assertRegex(self.succeeded(run([CERIA, "check", good, "--instance", "fill<int>", "--arch", "90"])),
                         r"sm_90.*\n +fill<int>\(int\*")
        unfed = file_with(".cu", """
            __constant__ float gain;
            struct Row { float* first; };
            __global__ void amplify(float* x) { *x *= gain; }
            __global__ void sample(cudaTextureObject_t t, float* x) { *x = tex1Dfetch<float>(t, 0); }
            __global__ void jagged(float** x) { **x = 1; }
            __global__ void clear(Row row) { *row.first = 0; }""")
        text = self.succeeded(run([CERIA, "check", unfed]))
        self.assertRegex(text, r'amplify\(.*\n +needs symbol\("gain", ...\), of 4 bytes\n +fuses')
        self.assertRegex(text, r"sample\(1-D indexed cudaTextureObject_t, float\*\)\n +fuses")
        for name, cause in [("jagged", "pointers"), ("clear", "`Row`")]:
            self.assertRegex(text, rf"{name}\(.*\n +cannot run: .*{cause}")
        bad = file_with(".cu", "\n__global__ void k(int* x) { x[0] = absent; }")
        self.assertRegex(run([CERIA, "check", bad]).stderr.decode(), rf"(?m)^(\S*/)?{bad.name}:2: error: .*absent")

    def test_nvrtc_finds_its_builtins_where_the_loader_knows_of_neither(self):
        loader = re.search(r"/\S*/ld-linux\S*", Path("/proc/self/maps").read_text())
        source = file_with(".cu", "__global__ void root(float* x) { *x = sqrtf(*x); }")
        result = loader and run([loader[0], "--inhibit-cache", CERIA, "check", source], {"LD_LIBRARY_PATH": ""})
        if not result or re.search(b"built without CUDA|install the CUDA|while loading shared", result.stderr):
            self.skipTest("it needs the CUDA toolkit, and glibc's loader")
        self.assertIn("fuses", self.succeeded(result))


class Cache(TraceTest):
    def test_clearing_removes_the_entries_and_no_other_file(self):
        folder = SCRATCH / "own cache"
        env = {"CERIA_CACHE_DIR": str(folder)}
        self.assertIn("0 built programs", self.succeeded(run([CERIA, "cache"], env)))
        self.succeeded(run_traced("", "stepping", "never", env=env))
        size = sum(file.stat().st_size for file in folder.rglob("*.ceria"))
        (folder / "notes.ceria").write_text("mine")
        self.assertEqual(info(env)["cache"], {"programs": 1, "cost_tables": 0, "bytes": size})
        self.assertIn("Removed 1 built program", self.succeeded(run([CERIA, "cache", "--clear"], env)))
        self.assertEqual([file.name for file in folder.iterdir()], ["notes.ceria"])
        self.assertIn("is off", self.succeeded(run([CERIA, "cache", "--clear"], {"CERIA_CACHE_DIR": "none"})))


unittest.main()
