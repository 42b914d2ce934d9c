"""Tries a mutant of C++ code on Bazel's tests, in a copy of the checkout."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from areas import ROOT, Area, CannotJudgeError, DoesNotCompileError, output_of, run
from mutants import Mutant

BUILD_FAILED = 1


class HostTrials:
    def __init__(self, scratch: Path, is_quick: bool) -> None:
        self.copy = scratch / "checkout"
        self.is_quick = is_quick
        listing = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for name in listing.split("\0"):
            if (ROOT / name).is_file():
                (self.copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.copy / name, follow_symlinks=False)
        self.bazel = self.copy / "tools/bazel"
        self.pass_unchanged: set[str] = set()
        self.areas_that_build: set[str] = set()

    def close(self) -> None:
        run(self.bazel, "clean", "--expunge", cwd=self.copy)

    def groups_of_tests(self, area: Area, mutant: Mutant) -> Iterator[list[str]]:
        # A plain query would follow the tests to coverage tools, which Bazel has to download.
        query = f"rdeps(//..., {mutant.file})"
        left = set(output_of(self.bazel, "cquery", query, cwd=self.copy).split())
        for among in (*area.likely_tests, *(() if self.is_quick else ("//...",))):
            query = f"kind('_test rule', {among}) - attr(tags, manual, //...)"
            tests = left & set(output_of(self.bazel, "query", query, cwd=self.copy).split())
            left -= tests
            if tests:
                yield sorted(tests)

    def first_to_fail(self, tests: list[str]) -> str | None:
        flags = ("--notest_keep_going", "--test_output=summary", "--build_tests_only")
        result = run(self.bazel, "test", *flags, *tests, cwd=self.copy)
        failed = re.search(r"^(//\S+) +(FAILED|TIMEOUT) in ", result.stdout, re.MULTILINE)
        if failed:
            return failed[1]
        if result.returncode == BUILD_FAILED and " error: " in result.stderr:
            raise DoesNotCompileError
        if result.returncode != 0:
            raise CannotJudgeError(f"Bazel could not run the tests:\n{result.stderr[-3000:]}")
        return None

    def test_that_catches(self, area: Area, mutant: Mutant) -> str | None:
        path = self.copy / mutant.file
        if area.name not in self.areas_that_build:
            try:
                self.first_to_fail(next(self.groups_of_tests(area, mutant)))
            except DoesNotCompileError as error:
                raise CannotJudgeError(f"{area.name} does not compile with no mutant") from error
            self.areas_that_build.add(area.name)
        path.write_text(mutant.mutated_source, "utf-8")
        try:
            failures = map(self.first_to_fail, self.groups_of_tests(area, mutant))
            test = next(filter(None, failures), None)
        finally:
            path.write_text(mutant.source, "utf-8")
        if test is not None and test not in self.pass_unchanged:
            if self.first_to_fail([test]):
                raise CannotJudgeError(f"{test} fails with no mutant")
            self.pass_unchanged.add(test)
        return test
