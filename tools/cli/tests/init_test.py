"""`gauntlet init` on real projects: what it writes must run as it is."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import yaml

ROOT = Path.cwd()
SCHEMA = json.loads((ROOT / "matrix/gauntlet.schema.json").read_text())
ENVIRONMENT = os.environ | {"PATH": "/usr/bin:/bin", "STAND_IN_GPUS": "h100 h100"}

SOURCE = """#include <gtest/gtest.h>
TEST(Sums, Add) { RecordProperty("gauntlet.metric.latency_ms", 2); }
TEST(Sums, Subtract) { EXPECT_EQ(getenv("BROKEN"), nullptr); }
"""
CMAKE_TOP = "cmake_minimum_required(VERSION 3.16)\nproject(p CXX)\nfind_package(GTest REQUIRED)\n"


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def gauntlet(folder: Path, *arguments: str, code: int = 0, **variables: str) -> str:
    outcome = subprocess.run(
        [str(ROOT / "tools/cli/gauntlet_matrix"), *arguments],
        cwd=folder,
        env=ENVIRONMENT | variables,
        capture_output=True,
        text=True,
    )
    assert outcome.returncode == code, outcome.stdout + outcome.stderr
    return outcome.stdout if code < 2 else outcome.stderr


def init(folder: Path, *arguments: str, **variables: str) -> Any:
    gauntlet(folder, "init", *arguments, code=0, **variables)
    written = yaml.safe_load((folder / "gauntlet.yaml").read_text())
    jsonschema.validate(written, SCHEMA)
    return written


def cases_run(folder: Path, code: int = 0, **variables: str) -> dict[str, str]:
    cells = json.loads(gauntlet(folder, "run", "--json", code=code, **variables))["results"]
    return {case["name"]: case["status"] for cell in cells for case in cell["cases"]}


def test_a_pytest_project_runs_and_its_comments_are_valid(tmp_path: Path) -> None:
    write(tmp_path, {"tests/test_a.py": "import mine\ndef test_a(): pass\n", "mine.py": ""})
    init(tmp_path)
    assert gauntlet(tmp_path, "run") and "test_a,passed" in gauntlet(tmp_path, "export")
    file = tmp_path / "gauntlet.yaml"
    file.write_text(re.sub(r"# (precision:|exclude:|  - )", r"\1", file.read_text()))
    assert gauntlet(tmp_path, "plan") == "gpu\tprecision\ncpu\tfp32\n"


@pytest.mark.parametrize(
    ("top", "below"),
    [
        ("", "add_executable(sums s.cc)\r\nTARGET_LINK_LIBRARIES(sums\r\n GTest::gtest_main)\r\n"),
        (
            "enable_testing()\ninclude(GoogleTest)\n",
            "set(n sums)\nadd_executable(${n} s.cc)\n"
            "target_link_libraries(${n} GTest::gtest_main)\n"
            "gtest_discover_tests(${n} DISCOVERY_TIMEOUT 200)\n",
        ),
    ],
    ids=["programs", "ctest"],
)
def test_a_cmake_project_builds_runs_and_can_fail(tmp_path: Path, top: str, below: str) -> None:
    top = CMAKE_TOP + top + "add_subdirectory(tests)\n"
    write(tmp_path, {"CMakeLists.txt": top, "tests/CMakeLists.txt": below, "tests/s.cc": SOURCE})
    init(tmp_path)
    assert cases_run(tmp_path, 1, BROKEN="1")["Subtract"] == "failed"
    gauntlet(tmp_path, "run")
    assert re.search(r"(?s)metric.latency_ms.*Add,passed", gauntlet(tmp_path, "export"))

    # With no build files, the program is known by its content, whatever its name.
    (tmp_path / "CMakeLists.txt").unlink()
    (tmp_path / "build/tests/sums").rename(tmp_path / 'a "b": {c} #d')
    assert len(init(tmp_path, "--force")["suites"]) == 1
    assert "1 passed" in gauntlet(tmp_path, "run")


def test_a_bazel_workspace_gets_its_tests_and_the_local_gpu(tmp_path: Path) -> None:
    test = '# cc_test(name = "no")\ncc_test(\n  srcs = glob(["*.cc"]),\n  name = "unit",\n)\n'
    write(tmp_path, {"WORKSPACE": "", "a/BUILD": test, "b/BUILD.bazel": test})
    write(tmp_path, {"third_party/BUILD": test, "env/pyvenv.cfg": "", "env/test_a.py": ""})
    written = init(tmp_path, LD_LIBRARY_PATH=str(ROOT / "matrix/testing"))
    assert written["suites"] == {"unit": {"bazel": "//a:unit"}, "unit_2": {"bazel": "//b:unit"}}
    assert written["axes"] == {"gpu": ["cpu", "h100"]}


def test_nothing_is_guessed_or_replaced(tmp_path: Path) -> None:
    assert "--gtest PROGRAM" in gauntlet(tmp_path, "init", code=2)
    assert "no such folder" in gauntlet(tmp_path, "init", "absent", code=2)
    written = init(tmp_path, "--gtest", "out/unit")
    assert written["suites"]["unit"]["run"][0] == "./out/unit"
    assert "--force" in gauntlet(tmp_path, "init", "--pytest", code=2)
    assert yaml.safe_load((tmp_path / "gauntlet.yaml").read_text()) == written


@pytest.mark.parametrize(
    ("before", "after"),
    [("", ".gauntlet/\n"), ("*.o", "*.o\n.gauntlet/\n"), (".g*t\n", ".g*t\n")],
)
def test_git_ignores_the_results(tmp_path: Path, before: str, after: str) -> None:
    init(tmp_path, "--pytest")
    assert not (tmp_path / ".gitignore").exists()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    write(tmp_path, {".gitignore": before} if before else {})
    init(tmp_path, "--pytest", "--force")
    assert (tmp_path / ".gitignore").read_text() == after
