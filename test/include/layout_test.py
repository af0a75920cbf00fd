#!/usr/bin/env python3
"""Holds the rules for who may include what. It compiles nothing."""

import pathlib
import re
import sys
import tempfile
import unittest

sys.dont_write_bytecode = True
from includes import ROOT, included_by, reached_from, sources_in

# The folders of TaskManager/, lowest first. A file includes only from its own folder and from earlier rows.
ORDER = [
    ["include"],
    ["support"],
    ["program"],
    ["graph", "ptx"],
    ["memory", "check", "trace"],
    ["gpu"],
    ["cpu", "schedule", "opencl", "cuda"],
    ["api", "mpi"],
    ["foreign"],
]
ROW = {folder: row for row, folders in enumerate(ORDER) for folder in folders}

# The headers of each API, and the files of TaskManager/ that may reach them.
APIS = {
    "OpenCL": (r"CL/.*", r"opencl/.*|include/ceria/opencl\.h"),
    "CUDA": (r"(cu(da|blas|solver)|nv).*\.h|cuda/.*", r"cuda/.*|include/ceria/(cuda|cublas)\.h"),
    "Asio": (r"boost/asio/.*", r"include/ceria/asio\.h"),
    "MPI": (r"mpi\.h", r"mpi/.*|include/ceria/mpi(\.h|/.*)"),
}
STANDARD = r"[a-z_]+|std(def|int)\.h"


def faults_of_library_file(source, root):
    library = root / "TaskManager"
    name = source.relative_to(library)
    folder = name.parts[0]
    if folder not in ROW:
        yield "is in a folder that has no place in the order"
        return

    for header in included_by(source, root):
        if isinstance(header, str):
            continue
        other = header.relative_to(library).parts[0] if library in header.parents else None
        if other != folder and ROW.get(other, len(ORDER)) >= ROW[folder]:
            yield f"includes {header.relative_to(root)}, which is not below {folder}/"
        elif folder == "mpi" and other not in ("mpi", "include"):
            yield f"includes {header.relative_to(root)}, but ceria-mpi is built on the public headers"

    for header in sorted(header for header in reached_from(source, root) if isinstance(header, str)):
        api = next((api for api, (headers, _) in APIS.items() if re.fullmatch(headers, header)), None)
        if api and not re.fullmatch(APIS[api][1], str(name)):
            yield f"reaches {header}, but is no part of the code for {api}"
        elif not api and folder == "include" and not re.fullmatch(STANDARD, header):
            yield f"reaches {header}, which a program need not have"


def faults_of_example(source, root):
    public = root / "TaskManager/include/ceria"
    for header in included_by(source, root):
        if isinstance(header, pathlib.Path) and root / "TaskManager" in header.parents:
            if public not in header.parents or public / "detail" in header.parents:
                yield f"includes {header.relative_to(root)}, which is not public"


def faults_in(root):
    return [f"{source.relative_to(root)} {fault}"
            for folder, faults_of in (("TaskManager", faults_of_library_file), ("examples", faults_of_example))
            for source in sources_in(root / folder) for fault in faults_of(source, root)]


class Layout(unittest.TestCase):
    def test_the_tree_keeps_the_rules(self):
        self.assertEqual({path.name for path in (ROOT / "TaskManager").iterdir() if path.is_dir()}, set(ROW))
        self.assertEqual(faults_in(ROOT), [])

    def test_each_breach_is_found(self):
        sound = {
            "TaskManager/include/ceria/ceria.h": "<ceria/detail/Type.h>",
            "TaskManager/include/ceria/detail/Type.h": "<string_view>",
            "TaskManager/include/ceria/opencl.h": "<CL/cl.h>",
            "TaskManager/include/ceria/mpi.h": "<mpi.h>",
            "TaskManager/graph/Task.h": "<boost/container/small_vector.hpp>",
            "TaskManager/gpu/Device.h": '"graph/Task.h"',
            "TaskManager/cpu/Coordinator.h": '"gpu/Device.h"',
            "TaskManager/opencl/OpenCl.h": "<CL/opencl.hpp>",
            "TaskManager/cuda/Libraries.h": "<nvrtc.h>",
            "TaskManager/mpi/Rank.h": "<ceria/mpi.h>",
            "examples/twice/twice.cc": "<ceria/opencl.h>",
        }
        breaches = [
            ("TaskManager/graph/New.h", '"gpu/Device.h"', "not below graph/"),
            ("TaskManager/graph/New.h", '"../gpu/Device.h"', "not below graph/"),
            ("TaskManager/schedule/New.cc", '"cpu/Coordinator.h"', "not below schedule/"),
            ("TaskManager/mpi/New.cc", '"cpu/Coordinator.h"', "built on the public headers"),
            ("TaskManager/misc/New.cc", "<vector>", "no place in the order"),
            ("TaskManager/gpu/New.cc", "<cuda_runtime_api.h>", "code for CUDA"),
            ("TaskManager/api/New.cc", '"opencl/OpenCl.h"', "code for OpenCL"),
            ("TaskManager/api/New.cc", '"cuda/Libraries.h"', "code for CUDA"),
            ("TaskManager/api/New.cc", "<ceria/mpi.h>", "code for MPI"),
            ("TaskManager/include/ceria/ceria.h", "<ceria/opencl.h>", "code for OpenCL"),
            ("TaskManager/include/ceria/detail/Type.h", "<fmt/core.h>", "ceria.h reaches fmt/core.h"),
            ("TaskManager/include/ceria/ceria.h", "<boost/crc.hpp>", "need not have"),
            ("examples/twice/twice.cc", '"graph/Task.h"', "not public"),
            ("examples/twice/twice.cc", '"../../TaskManager/gpu/Device.h"', "not public"),
            ("examples/twice/twice.cc", "<ceria/detail/Type.h>", "not public"),
        ]

        def faults_among(files):
            with tempfile.TemporaryDirectory() as folder:
                root = pathlib.Path(folder).resolve()
                for name, header in files.items():
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                    (root / name).write_text(f"#include {header}\n")
                return "\n".join(faults_in(root))

        self.assertEqual(faults_among(sound), "")
        for name, header, fault in breaches:
            with self.subTest(name=name, header=header):
                self.assertIn(fault, faults_among({**sound, name: header}))


if __name__ == "__main__":
    unittest.TestCase.maxDiff = None
    unittest.main()
