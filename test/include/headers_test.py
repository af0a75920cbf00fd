#!/usr/bin/env python3
"""Usage: headers_test.py BUILD_DIR COMPILER [TEST...]

Compiles against the public headers, for their errors alone.
"""

import collections
import os
import pathlib
import re
import subprocess
import sys
import unittest

sys.dont_write_bytecode = True
import misuses
from includes import ROOT, reached_from, sources_in

INCLUDE = ROOT / "TaskManager/include"


def compile_text(text, *flags):
    """Returns the compiler's status and messages."""
    command = [COMPILER, "-std=c++20", "-fsyntax-only", f"-I{INCLUDE}", *THEIR_FLAGS, *flags, "-xc++", "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    return result.returncode, result.stderr


def program_of(lines):
    """Line N stands in a file named `caseN`."""
    given = misuses.GIVEN + (misuses.GIVEN_WITH_MPI if HAS_MPI else "")
    text = f"#include <ceria/{'mpi' if HAS_MPI else 'ceria'}.h>\n#include <ceria/cuda.h>\n"
    text += "#include <list>\n#include <ranges>\nusing namespace ceria;\n" + misuses.COMMON
    for index, line in enumerate(lines):
        text += f'#line 1 "case{index}"\nnamespace case{index} {{ {given} void run() {{ {line} }} }}\n'
    return text


def errors_by_case(messages):
    """g++ names the line that led to an error before it, and clang++ after."""
    errors = collections.defaultdict(list)
    lines = re.findall(r"^(?:case(\d+)|\S+?):\d+:\d+:(?: (?:fatal )?error: (.*))?", messages, re.MULTILINE)
    case = None
    for place, error in reversed(lines) if IS_CLANG else lines:
        case = int(place) if place else case
        if error:
            errors[case].append(error)
    return errors


def asserted_messages():
    """The message of every static_assert in the public headers."""
    pattern = re.compile(r'static_assert\(.*?,\s*"([^"]*)"\);', re.DOTALL)
    return {message for header in sources_in(INCLUDE) for message in pattern.findall(header.read_text())}


class Misuses(unittest.TestCase):
    def test_right_uses_compile_with_no_warning(self):
        lines = misuses.USES + (misuses.USES_WITH_MPI if HAS_MPI else [])
        self.assertEqual(compile_text(program_of(lines), "-Wall", "-Wextra", "-Wpedantic"), (0, ""))

    def test_eigens_matrices_compile_with_no_warning(self):
        if not any("eigen3" in flag for flag in THEIR_FLAGS):
            self.skipTest("there is no Eigen")
        text = "#include <Eigen/Core>\n" + program_of(misuses.USES_WITH_EIGEN)
        self.assertEqual(compile_text(text, "-Wall", "-Wextra", "-Wpedantic"), (0, ""))

    def chains(self):
        """Each setter of each kind of task, alone and after another."""
        owners = ["manager", "cluster"] if HAS_MPI else ["manager"]
        return [(f"{owner}.create_task(Run)", f"{before}.{setter}")
                for owner in owners for setter in misuses.SETTERS_OF[owner] for before in ("", ".set_priority(2)")]

    def test_an_unnamed_chain_of_setters_with_no_spawn_is_warned_of(self):
        lines = [f"{task}{setters};" for task, setters in self.chains()]
        status, messages = compile_text(program_of(lines))
        warned = re.findall(r"^case(\d+):\d+:\d+: warning: .*until spawn\(\) is called", messages, re.MULTILINE)
        self.assertEqual((status, [lines[int(case)] for case in warned]), (0, lines), messages)

    def test_setters_are_silent_on_a_named_handle_or_before_spawn(self):
        lines = [f"auto named = {task}{setters}; named{setters}; {task}{setters}.spawn();"
                 for task, setters in self.chains()]
        self.assertEqual(compile_text(program_of(lines), "-Wall", "-Wextra"), (0, ""))

    def test_an_older_standard_gives_one_error(self):
        _, messages = compile_text("#include <ceria/ceria.h>", "-std=c++17")
        (error,) = re.findall(r": error: (.*)", messages)
        self.assertIn("-std=c++20", error)

    def test_each_misuse_gives_its_sentence_and_no_other_error(self):
        tables = [misuses.MISUSES] + ([misuses.MISUSES_WITH_MPI] if HAS_MPI else [])
        cases = [(start, line) for table in tables for start, lines in table.items() for line in lines]
        _, messages = compile_text(program_of(line for _, line in cases), *(["-ferror-limit=0"] if IS_CLANG else []))
        errors = errors_by_case(messages)
        wrong = [f"{line}\n    should say: {start}" + "".join(f"\n    says: {error}" for error in errors[index])
                 for index, (start, line) in enumerate(cases)
                 if len(errors[index]) != 1 or not re.match(f"static.assert.*{re.escape(start)}", errors[index][0])]
        if wrong:
            self.fail("\n" + "\n".join(wrong))

    def test_each_static_assert_is_one_sentence_and_has_a_case(self):
        starts = (*misuses.MISUSES, *misuses.MISUSES_WITH_MPI)
        messages = asserted_messages()
        self.assertGreaterEqual(len(messages), len(set(starts)))
        for message in messages:
            self.assertRegex(message, r"^[A-Z](?!.*\. ).*\.$")
            self.assertTrue(message.startswith(starts), f"no case for: {message}")


class Alone(unittest.TestCase):
    def test_each_header_compiles_alone(self):
        absent = [name for name, is_there in (("mpi.h", HAS_MPI), ("cublas_v2.h", HAS_CUBLAS)) if not is_there]
        reached = {header: reached_from(header) for header in sources_in(INCLUDE)}
        # A header gains nothing from coming after those that it includes anyway, so one run serves a chain of them.
        chains = []
        for header in sorted(reached, key=lambda header: -len(reached[header])):
            if reached[header].isdisjoint(absent):
                chain = next((chain for chain in chains if header in reached[chain[0]]), None)
                if chain is None:
                    chains.append(chain := [])
                chain.insert(0, header)
        for chain in chains:
            text = "".join(f"#include <{header.relative_to(INCLUDE)}>\n" for header in chain)
            self.assertEqual(compile_text(text), (0, ""))


if __name__ == "__main__":
    # Meson tells a script nothing of a dependency's folders, but they are in the commands of the targets that use it.
    COMMANDS = pathlib.Path(sys.argv[1], "compile_commands.json").read_text()
    THEIR_FLAGS = sorted({flag.replace(" ", "") for flag in re.findall(r"-isystem ?\S+|-D\w+_SKIP_MPICXX", COMMANDS)})
    HAS_MPI = "-DOMPI_SKIP_MPICXX" in THEIR_FLAGS
    HAS_CUBLAS = os.environ.get("HAS_CUBLAS") == "true"
    COMPILER = sys.argv[2]
    IS_CLANG = "clang" in subprocess.check_output([COMPILER, "--version"], text=True)
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
