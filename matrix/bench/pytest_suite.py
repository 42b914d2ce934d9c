#!/usr/bin/env python3
"""Takes someone else's pytest suite from `init` to a gate, and measures what the adapter costs.

Usage: matrix/bench/pytest_suite.py FOLDER [ROUNDS]

FOLDER is copied, and must pass with `python3 -m pytest`. The figures are in docs/measurements.md.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GAUNTLET = ROOT / "bazel-bin/tools/cli/gauntlet_matrix"
PYTEST = ["python3", "-m", "pytest"]
CRASH = "import ctypes\ndef test_planted_crash(): ctypes.string_at(0)\n"


def call(*command: str | Path, code: int = 0) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def commit() -> None:
    call("git", "add", "-A")
    person = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    call("git", *person, "commit", "-qm", "change", "--allow-empty")


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    """With all the processes that it started."""
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.args
    return usage.ru_utime + usage.ru_stime


def measure_overhead(rounds: int) -> None:
    """Both run at once on one core, so that a busy or shared machine slows them alike."""
    twin = shutil.copytree(".", "../twin")
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    for folder in (".", twin):
        subprocess.run(
            [*PYTEST, "--collect-only"], cwd=folder, stdout=subprocess.DEVNULL, check=True
        )
    for _ in range(rounds):
        commit()
        plain = subprocess.Popen([*pinned, *PYTEST], cwd=twin, stdout=subprocess.DEVNULL)
        ours = subprocess.Popen(
            [*pinned, GAUNTLET, "run"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        before, after = cpu_seconds(plain), cpu_seconds(ours)
        print(f"CPU: pytest {before:.2f} s, gauntlet run {after:.2f} s ({after / before - 1:+.1%})")


def gate_in_four_shards() -> None:
    matrix = Path("gauntlet.yaml")
    matrix.write_text(re.sub(r"(?m)^    run: ", "    shards: 4\n    run: ", matrix.read_text()))
    for _ in range(2):
        commit()
        totals = call(GAUNTLET, "run").splitlines()[-1]
    print("in 4 shards:", totals, call(GAUNTLET, "gate", "--base", "HEAD~").splitlines()[0])
    (min(Path().rglob("test_*.py")).parent / "test_planted.py").write_text(CRASH)
    commit()
    print("with a crash:", call(GAUNTLET, "run", code=1).splitlines()[-1])
    report = call(GAUNTLET, "gate", "--base", "HEAD~", code=1)
    assert "test_planted_crash" in report, report
    print(report)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    subprocess.run(
        [ROOT / "tools/bazel", "build", "//tools/cli:gauntlet_matrix"], cwd=ROOT, check=True
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(shutil.copytree(sys.argv[1], f"{scratch}/suite"))
        call("git", "init", "-q")
        Path(".git/info/exclude").write_text(".gauntlet\n__pycache__\n.pytest_cache\n")
        print(call(GAUNTLET, "init"), end="")
        measure_overhead(int(sys.argv[2]) if sys.argv[2:] else 3)
        gate_in_four_shards()
