"""Where the project is, which of its files are mutated, and how its tools are started."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mutants import Mutant, mutants_of

ROOT = Path(__file__).resolve().parents[2]


class CannotJudgeError(Exception):
    """No verdict on a mutant could be trusted."""


class DoesNotCompileError(Exception):
    """Such a mutant says nothing about the tests, so another is drawn."""


@dataclass(frozen=True)
class Area:
    name: str
    patterns: tuple[str, ...]
    # Bazel's tests, in groups, from the likeliest to catch a mutant. Any others come after them.
    likely_tests: tuple[str, ...] = ()

    def sources(self) -> dict[str, str]:
        paths = sorted(path for pattern in self.patterns for path in ROOT.glob(pattern))
        return {
            str(path.relative_to(ROOT)): path.read_text("utf-8")
            for path in paths
            if "_test" not in path.name
        }

    def mutants(self) -> list[Mutant]:
        return [mutant for source in self.sources().items() for mutant in mutants_of(*source)]


KERNELS = Area("kernels", ("engine/backends/cuda/kernels/*.cuh",))
OTHERS = (
    Area(
        "passes",
        ("engine/passes/*.cc",),
        ("//engine/passes/...", "//suites/ops:ops_cpu + //suites/kernels:kernels_cpu"),
    ),
    Area(
        "lowering",
        ("engine/compiler/*.cc", "engine/backends/cuda/lower/*.cc"),
        (
            "//engine/compiler/... + //engine/backends/cuda/lower/...",
            "//suites/kernels:kernels_h100",
            "//suites/ops:ops_cpu + //suites/kernels:kernels_t4",
        ),
    ),
    Area(
        "gate",
        ("matrix/gate/*.cc",),
        (
            "//matrix/gate/...",
            "//tools/cli/tests:commands_test",
            "//tools/cli/tests:branches_test",
            "//tools/cli/tests:merging_test + //tools/cli/tests:verdicts_test",
        ),
    ),
)


def run(*command: str | Path, cwd: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace", check=False
    )


def output_of(*command: str | Path, cwd: Path = ROOT) -> str:
    result = run(*command, cwd=cwd)
    if result.returncode != 0:
        raise CannotJudgeError(f"{' '.join(map(str, command))} failed:\n{result.stderr[-3000:]}")
    return result.stdout


def exit_with(main: Callable[[], int], program: str) -> None:
    try:
        sys.exit(main())
    except CannotJudgeError as problem:
        print(f"{program}: {problem}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
