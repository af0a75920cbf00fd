#!/usr/bin/env python3
"""Usage: tidy.py BUILD_DIR JOBS SOURCE...

Runs clang-tidy on the sources. It spends most of its time on library headers, so those that the build compiles in one
unit are checked together.
"""

import concurrent.futures
import json
import pathlib
import re
import shlex
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parent.parent
# What Debian does not package, by the word in the paths of the sources that need it.
OPTIONAL = {"cuda": "the CUDA toolkit", "taskflow": "Taskflow", "python/": "nanobind, which tools/test sets up"}


def flags_of(command):
    """The compile command without the compiler, the source and the outputs."""
    words = iter(shlex.split(command))
    flags = []
    for word in words:
        if word in ("-o", "-c", "-MQ", "-MF"):
            next(words)
        elif word in ("-include", "-isystem"):
            flags += [word, next(words)]
        elif word.startswith("-") and word != "-MD":
            flags.append(word)
    return flags


def sources_of(unit):
    """What a file of the compile commands stands for: itself, or those that Meson has joined in it."""
    if not re.search(r"-unity\d+$", unit.stem):
        return [unit.resolve()]
    return [pathlib.Path(name).resolve() for name in re.findall(r"#include<(.*)>", unit.read_text())]


def check(build, number, flags, sources):
    """Returns the findings."""
    # The analyser looks into included sources only if the file has this name.
    unit = build / "lint" / f"UnifiedSource{number}.cc"
    unit.write_text("".join(f'#include "{source}" // NOLINT(bugprone-suspicious-include)\n' for source in sources))
    if len(sources) == 1:
        unit = sources[0]
    # The compile commands are g++'s, and their warnings are g++'s to judge.
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit, "--", *flags, "-w"]
    command += ["-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"]
    result = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)
    return result.stdout + result.stderr if result.returncode != 0 else ""


def main():
    build = pathlib.Path(sys.argv[1])
    (build / "lint").mkdir(exist_ok=True)
    left = {pathlib.Path(name).resolve() for name in sys.argv[3:]}
    batches = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if sources := [source for source in sources_of(build / entry["file"]) if source in left]:
            left -= set(sources)
            batches.append((flags_of(entry["command"]), sources))
    for source in sorted(left):
        name = str(source.relative_to(ROOT)).lower()
        needs = [need for word, need in OPTIONAL.items() if word in name]
        if not needs:
            sys.exit(f"{source} is in no target of {build}")
        print(f"{source} is not checked: it needs {needs[0]}")
    batches.sort(key=lambda batch: -len(batch[1]))

    with concurrent.futures.ThreadPoolExecutor(int(sys.argv[2])) as pool:
        findings = "".join(pool.map(lambda number: check(build, number, *batches[number]), range(len(batches))))
    print(findings, end="")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
