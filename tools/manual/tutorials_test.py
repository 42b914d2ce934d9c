"""Follows the tutorials, with stand-ins for PyTorch and for building. The nightly uses neither."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tutorial import StumbleError, follow

ROOT = Path.cwd()
STAND_INS = f"{sys.executable} -B {ROOT}/tools/manual/quick_steps.py"


def write_script(path: Path, line: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def page(name: str) -> str:
    return (ROOT / f"docs/tutorial-{name}.md").read_text()


def untracked(folder: Path) -> set[str]:
    command = ["git", "status", "--porcelain"]
    return {
        line[3:] for line in subprocess.check_output(command, cwd=folder, text=True).splitlines()
    }


@pytest.fixture
def environment(tmp_path: Path) -> dict[str, str]:
    (tmp_path / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n")
    return os.environ | {
        "PATH": f"{tmp_path}/bin:{ROOT}/tools/cli:/usr/bin:/bin",
        "HOME": str(tmp_path),
        "PYTHONPATH": str(ROOT / "tools/cli/tests"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }


def test_gate_your_own_tests(tmp_path: Path, environment: dict[str, str]) -> None:
    follow(page("gate"), tmp_path, environment)
    assert untracked(tmp_path / "scores") <= {"__pycache__/"}


def test_ship_a_model(tmp_path: Path, environment: dict[str, str]) -> None:
    write_script(tmp_path / "bin/python3", f"exec {STAND_INS} export")
    follow(page("ship"), tmp_path, environment)
    assert untracked(tmp_path / "ship") == set()


def test_change_a_kernel(tmp_path: Path, environment: dict[str, str]) -> None:
    kernel = Path("engine/backends/cuda/kernels/sort.cuh")
    (tmp_path / kernel.parent).mkdir(parents=True)
    shutil.copyfile(ROOT / kernel, tmp_path / kernel)
    write_script(tmp_path / "tools/gauntlet", 'exec gauntlet "$@"')
    matrix = {
        "axes": {"gpu": ["cpu", "t4"], "shapes": ["dynamic", "static"], "cudagraph": ["on", "off"]},
        "build": [*STAND_INS.split(), "build", str(ROOT), str(kernel)],
        "suites": {"kernels": {"run": ["./kernels"], "absent_gpu": "interpret"}},
    }
    (tmp_path / "gauntlet.yaml").write_text(json.dumps(matrix))
    quick, found, _ = page("kernel").partition("## Run the mutants")
    assert found
    follow(quick, tmp_path, environment)


@pytest.mark.parametrize(
    "transcript",
    ["$ false", "$ true  # exits with 1", "$ echo passed\nfailed", "$ echo a; echo b\nb\na", ""],
)
def test_a_page_that_is_wrong_fails(transcript: str, tmp_path: Path) -> None:
    with pytest.raises(StumbleError):
        follow(f"```console\n{transcript}\n```\n", tmp_path, os.environ)


def test_times_and_commits_may_differ(tmp_path: Path) -> None:
    follow(
        "```console\n$ echo 184a846d in 12.5s, 1e+03 ms\nfd3a8a48 in 0.09s, 3 ms\n```\n",
        tmp_path,
        os.environ,
    )
