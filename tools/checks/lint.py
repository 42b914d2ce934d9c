"""Runs each pinned formatter and linter on the files that it is for. Start it with tools/lint."""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from compile_commands import ROOT
from tidy import run_clang_tidy

CPP = r"\.(cc|h|cuh)$"
STARLARK = r"(^|/|\.)(BUILD|WORKSPACE|bzl)$"


@dataclass(frozen=True)
class Linter:
    pattern: str
    check: str
    fix: str = ""


LINTERS = {
    "clang-format": Linter(CPP, "clang-format --dry-run --Werror", "clang-format -i"),
    "buildifier": Linter(
        STARLARK,
        "buildifier -mode=check -lint=warn -warnings="
        + ",".join(
            # The rules are Bazel's built-in ones: nothing is fetched that could define them.
            f"-native-{rule}"
            for rule in (
                "cc-binary",
                "cc-library",
                "cc-test",
                "sh-test",
                "sh-binary",
                "cc-common",
                "cc-info",
            )
        ),
        "buildifier",
    ),
    "shellcheck": Linter(r"\.sh$", "shellcheck"),
    "actionlint": Linter(r"^\.github/workflows/", "actionlint"),
    "ruff format": Linter(r"\.py$", "ruff format --quiet --diff", "ruff format --quiet"),
    "ruff": Linter(r"\.py$", "ruff check --quiet", "ruff check --quiet --fix"),
    "mypy": Linter(r"(?<!_test)\.py$", "mypy"),
    "links": Linter(r"\.md$", f"{sys.executable} -B tools/checks/links.py"),
    "clang-tidy": Linter(r"\.(cc|h)$", ""),
}


def all_files() -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    return [name for name in names.split("\0") if (ROOT / name).is_file()]


def kind_of(name: str) -> str:
    """The name, with the suffix that a shell script would have."""
    with (ROOT / name).open("rb") as file:
        return name + ".sh" if re.match(rb"#!.*\b(ba)?sh\b", file.readline(80)) else name


def passes(linter: Linter, files: list[str], fix: bool) -> bool:
    if not linter.check:
        return run_clang_tidy(files)
    if fix and linter.fix:
        subprocess.run([*linter.fix.split(), *files], cwd=ROOT, check=False)
    return subprocess.run([*linter.check.split(), *files], cwd=ROOT, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files or folders; all by default")
    parser.add_argument("--fix", action="store_true", help="format the files first")
    parser.add_argument("--skip", action="append", default=[], choices=LINTERS)
    options = parser.parse_args()
    for path in options.files:
        if not path.exists():
            parser.error(f"there is no {path}")
    wanted = [path.resolve() for path in options.files] or [ROOT]
    files = [name for name in all_files() if any(map((ROOT / name).is_relative_to, wanted))]
    failed = False
    for name, linter in LINTERS.items():
        own = [file for file in files if re.search(linter.pattern, kind_of(file))]
        if own and name not in options.skip:
            passed = passes(linter, own, options.fix)
            print(f"{'passed' if passed else 'failed'}: {name} on {len(own)} files", flush=True)
            failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
