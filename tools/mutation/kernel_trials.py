"""Tries a kernel's mutant on the interpreted cells of the PR tier. Nothing is rebuilt.

The cells first run once, to see which lines each test runs. A mutant then gets the tests that ran
its line, the quickest first, and after them those that ran any of its function or class.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from areas import ROOT, CannotJudgeError, DoesNotCompileError, output_of
from embedded import with_mutant
from mutants import Mutant
from reach import Test, tests_that_reach

FIRST_SUITE = "kernels"
# Most mutants fall to one of the first few tests, so those run alone.
TRIED_ALONE = 2


@dataclass
class Cell:
    suite: str
    values: dict[str, str]
    scratch: Path

    @property
    def program(self) -> Path:
        return ROOT / "bazel-bin/suites" / self.suite / self.suite

    def run(self, program: Path, *flags: str, **variables: str) -> subprocess.CompletedProcess[str]:
        runfiles = f"{self.program}.runfiles"
        variables |= {f"GAUNTLET_{axis.upper()}": value for axis, value in self.values.items()}
        variables |= {"GAUNTLET_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}
        return subprocess.run(
            [program, *flags],
            cwd=f"{runfiles}/gauntlet",
            env={**os.environ, "TEST_SRCDIR": runfiles, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    @cached_property
    def tests(self) -> list[Test]:
        """From a run with no mutant, which has to pass."""
        where = f"{self.suite} with {self.values}"
        print(f"mutate: seeing which lines run in {where}", file=sys.stderr)
        log = self.scratch / "coverage.jsonl"
        log.write_bytes(b"")
        result = self.run(self.program, GAUNTLET_COVERAGE=str(log))
        if result.returncode != 0:
            raise CannotJudgeError(f"{where} fails with no mutant:\n{result.stdout[-3000:]}")
        milliseconds = dict(re.findall(r"OK \] ([^\s,]+).* \((\d+) ms\)", result.stdout))
        return [
            Test(
                entry["test"],
                int(milliseconds[entry["test"]]) / 1000,
                {file: set(lines["ran"]) for file, lines in entry["lines"].items()},
            )
            for entry in map(json.loads, log.read_bytes().splitlines())
            if entry["test"] in milliseconds
        ]


class KernelTrials:
    def __init__(self, scratch: Path, gpus: list[str], is_quick: bool) -> None:
        plan = json.loads(output_of(ROOT / "tools/gauntlet", "plan", "--tier", "pr", "--json"))
        planned = {entry["cell"]["gpu"] for entry in plan["cells"]} - {"cpu"}
        if unknown := set(gpus) - planned:
            raise CannotJudgeError(f"the PR tier has no GPU called {', '.join(sorted(unknown))}")
        self.cells = [
            Cell(entry["suite"], entry["cell"], scratch)
            for entry in sorted(plan["cells"], key=lambda entry: entry["suite"] != FIRST_SUITE)
            if entry["cell"]["gpu"] in (gpus or planned)
            and (entry["suite"] == FIRST_SUITE or not is_quick)
        ]
        self.scratch = scratch
        suites = {f"//suites/{cell.suite}" for cell in self.cells}
        output_of(ROOT / "tools/bazel", "build", *sorted(suites))

    def batches(self, mutant: Mutant) -> Iterator[tuple[Cell, list[Test]]]:
        """Suite by suite, so that a later one is only looked at if some mutant gets that far."""
        for suite in dict.fromkeys(cell.suite for cell in self.cells):
            cells = [cell for cell in self.cells if cell.suite == suite]
            owners = {id(test): cell for cell in cells for test in cell.tests}
            for tests in tests_that_reach(mutant, (test for cell in cells for test in cell.tests)):
                for test in tests[:TRIED_ALONE]:
                    yield owners[id(test)], [test]
                for cell in cells:
                    if own := [test for test in tests[TRIED_ALONE:] if owners[id(test)] is cell]:
                        yield cell, own

    def test_that_catches(self, mutant: Mutant) -> str | None:
        with TemporaryDirectory(dir=self.scratch) as folder:
            for cell, tests in self.batches(mutant):
                program = Path(folder, cell.suite)
                if not program.exists():
                    program.write_bytes(with_mutant(cell.program.read_bytes(), mutant))
                    shutil.copymode(cell.program, program)
                chosen = "--gtest_filter=" + ":".join(test.name for test in tests)
                result = cell.run(program, chosen, "--gtest_fail_fast", GAUNTLET_CACHE=folder)
                if "NVRTC did not compile" in result.stdout:
                    raise DoesNotCompileError
                if result.returncode != 0:
                    return f"{failed_test(result.stdout)} on {cell.values['gpu']}"
        return None


def failed_test(output: str) -> str:
    names = re.findall(r"\[  FAILED  \] ([^\s,]+\.[^\s,]+)", output)
    # A crash leaves only the start of its test.
    names = names or re.findall(r"\[ RUN      \] (\S+)", output)[-1:]
    if not names:
        raise CannotJudgeError(f"a mutated program did not start:\n{output[-3000:]}")
    return names[0]
