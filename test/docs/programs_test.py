#!/usr/bin/env python3
"""Follows each page that has a whole program as a reader would, with the build folder in place of an installed Ceria.

A code block whose first line is `// NAME` is saved as that file. Each `$ ` line of a console block is run, and must
print the lines after it. White space is not compared, and `...` matches anything.
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from pages import PAGES, ROOT, blocks_of

if len(sys.argv) < 4:
    sys.exit(f"usage: {sys.argv[0]} BUILD_FOLDER LIBRARY CERIA_COMMAND")
BUILD, LIBRARY, COMMAND = (Path(sys.argv.pop(1)).resolve() for _ in range(3))

# The programs of these pages need an installed Ceria, and the tests of installing build them.
ELSEWHERE = {"distributed.md", "installing.md"}


def is_program(block):
    return block.language in ("c", "cpp") and "int main(" in block.text


def environment(caches):
    """The caller's, with no setting of Ceria's but its choice of devices."""
    variables = {name: value for name, value in os.environ.items() if not re.match(r"CERIA_(?!DEVICES$)", name)}
    for name, folder in [
        ("PKG_CONFIG_PATH", BUILD / "meson-uninstalled"),
        ("CPATH", ROOT / "TaskManager/include"),  # Meson leaves it out of that description.
        ("LD_LIBRARY_PATH", LIBRARY.parent),
        ("PATH", COMMAND.parent),
    ]:
        variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))
    for name in ["CERIA_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"]:
        variables.setdefault(name, str(caches / name))
    return variables


def matches(shown, printed):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


class Programs(unittest.TestCase):
    def follow(self, page, folder, variables):
        unused = set()
        for block in blocks_of(page):
            if named := re.match(r"// (\w+\.\w+)\n", block.text):
                (folder / named[1]).write_text(block.text, encoding="utf-8")
            if is_program(block):
                self.assertTrue(named, f"this program's first line does not name its file:\n{block.text}")
                unused.add(named[1])
            if block.language != "console":
                continue
            for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                unused -= set(command.split())
                with self.subTest(page=page.name, command=command):
                    self.check(command, shown, folder, variables)
        self.assertFalse(unused, "no command of the page builds these")

    def check(self, command, shown, folder, variables):
        result = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertTrue(matches(shown, result.stdout), f"\nThe page shows:\n{shown}\nIt printed:\n{result.stdout}")

    def test_each_prints_what_its_page_shows(self):
        pages = [page for page in PAGES if page.name not in ELSEWHERE and any(map(is_program, blocks_of(page)))]
        self.assertLessEqual({"README.md", "tutorial.md"}, {page.name for page in pages})
        with tempfile.TemporaryDirectory(prefix="ceria-test-") as scratch:
            for page in pages:
                folder = Path(scratch, page.stem)
                folder.mkdir()
                with self.subTest(page=page.name):
                    self.follow(page, folder, environment(Path(scratch)))


unittest.main()
