"""What the examples' tests share: running a program apart from the user's caches and working directory."""

import atexit
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

_folder = tempfile.TemporaryDirectory(prefix="ceria-test-")
atexit.register(_folder.cleanup)

SCRATCH = Path(_folder.name)
TIME_LIMIT = 240

(SCRATCH / "no-vendors").mkdir()
NO_OPENCL = {"OCL_ICD_VENDORS": str(SCRATCH / "no-vendors"), "OCL_ICD_FILENAMES": None, "CERIA_DEVICES": None}


def environment(changes=None):
    """The caller's environment with private caches. A change to None removes that variable."""
    variables = {
        **os.environ,
        "LC_ALL": "C",
        "CERIA_CACHE_DIR": str(SCRATCH / "cache"),
        "POCL_CACHE_DIR": str(SCRATCH / "pocl"),
        "CUDA_CACHE_PATH": str(SCRATCH / "cuda"),
        **(changes or {}),
    }
    return {name: value for name, value in variables.items() if value is not None}


def run(command, env=None, **streams):
    """Runs a command in SCRATCH. Its output is captured and its input is empty, unless `streams` says otherwise."""
    if "input" not in streams:
        streams.setdefault("stdin", subprocess.DEVNULL)
    streams.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(
        command, env=environment(env), cwd=SCRATCH, stderr=subprocess.PIPE, timeout=TIME_LIMIT, check=False, **streams
    )


def take_path(what):
    """Removes the script's first argument, a path. The others are unittest's, such as the name of a class."""
    if len(sys.argv) < 2 or not Path(sys.argv[1]).exists():
        sys.exit(f"usage: {sys.argv[0]} {what} [TEST...]")
    return Path(sys.argv.pop(1)).resolve()


class TestCase(unittest.TestCase):
    def succeeded(self, result):
        """Checks the exit status, and returns the output as text."""
        self.assertEqual(result.returncode, 0, (result.stdout or b"")[-2000:] + result.stderr)
        return result.stdout.decode()
