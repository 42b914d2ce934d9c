"""Runs the manual's commands in a scratch project, and follows its links."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

ROOT = Path.cwd()
GAUNTLET = ROOT / "tools/cli/gauntlet"
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]

# A block that has one of these is not run here.
BLOCKS_LEFT_OUT = {
    "tools/models/": "downloads a model",
    "onnxruntime_genai": "downloads a model",
    "tools/bench/": "needs PyTorch and a GPU",
    "flux_dev": "needs a GPU",
    "~/gauntlet": "tools/package/outside_test.sh runs it",
    "gauntlet init": "tools/package/outside_test.sh runs it",
}
# Nor is a line.
LINES_LEFT_OUT = {
    "git clone": "this is that clone",
    "tools/bazel": ".ci/run does",
    "tools/lint": ".ci/run does",
    "tools/fuzz": "a build of its own; the Sanitizers workflow runs it",
    "tools/differential": ".ci/run does",
    "tools/mutate": "runs for many minutes; the nightly does",
    "tools/limits": "measures for minutes",
    "gauntlet serve": "never ends; //dashboards/tests starts it",
    "--on slurm": "slurm_test has a cluster",
}
# These pages speak of a user's own GPU tests, and get a stand-in for the driver.
WITH_A_GPU = ("docs/diagnosing.md", "docs/gate.md", "docs/runners.md")

MATRIX = """
axes: {gpu: [cpu, h100], quant: [none, fp8-row], cudagraph: [off, on]}
suites: {models: {run: [sh, suite.sh, "{junit}"]}}
tiers: {pr: {strength: all, must_run: gpu == cpu, timing_rounds: 0}, nightly: {strength: all}}
"""
SUITE = """
[ "$GAUNTLET_QUANT $GAUNTLET_CUDAGRAPH" != "{broken}" ] || failure='<failure message="wrong"/>'
echo "<testsuite><testcase classname='Bert' name='Matches'>$failure<properties>
  <property name='gauntlet.metric.latency_ms' value='{latency}'/>
  </properties></testcase></testsuite>" >"$1"
"""


def command_blocks(page: str) -> list[str]:
    """Fenced as sh, or indented. In a transcript, the commands are the lines after a prompt."""
    text = (ROOT / page).read_text()
    pattern = (
        r"^```(\w*)\n(.*?)^```|(?<=\n\n)((?: {4}(?:\$ |gauntlet |tools/)[^\n]*\n)(?: {4}[^\n]*\n)*)"
    )
    blocks = []
    for language, fenced, indented in re.findall(pattern, text, re.DOTALL | re.MULTILINE):
        block = fenced if language == "sh" else re.sub(r"(?m)^ {4}", "", indented)
        blocks.append("".join(re.findall(r"(?m)^\$ (.*\n)", block)) or block)
    return [block for block in blocks if block]


def runnable(page: str) -> str:
    blocks = [b for b in command_blocks(page) if not any(mark in b for mark in BLOCKS_LEFT_OUT)]
    lines = "".join(blocks).splitlines(keepends=True)
    return "".join(line for line in lines if not any(mark in line for mark in LINES_LEFT_OUT))


def shell(script: str, folder: Path, environment: dict[str, str]) -> str:
    outcome = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", script],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert outcome.returncode == 0, outcome.stdout
    return outcome.stdout


def make_project(folder: Path, page: str) -> dict[str, str]:
    """Has every file that the manual names, and results for main and for a branch."""
    # These pages are about a branch that broke something, where a red verdict is right.
    broken = page in ("docs/diagnosing.md", "docs/gate.md")
    report = "<testsuite><testcase name='a'/></testsuite>"
    for name, text in {
        "tools/gauntlet": f'#!/bin/sh\n"{GAUNTLET}" "$@"' + " || [ $? = 1 ]" * broken,
        "gauntlet.yaml": MATRIX,
        "suite.sh": SUITE.format(broken="", latency=1),
        "next.sh": SUITE.format(broken="fp8-row on" * broken, latency=1 + broken),
        "model.pict": "A: x, y\nB: 1, 2\n",
        "out.xml": report,
        "reports/a.xml": report,
        ".gitignore": "*\n!suite.sh\n!gauntlet.yaml\n",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "tools/gauntlet").chmod(0o755)
    (folder / "suites").symlink_to(ROOT / "suites")
    shutil.copy(ROOT / "suites/models/cases/bert/model.onnx", folder)
    environment = os.environ | {"PATH": f"{folder}/tools:/usr/bin:/bin", "HOME": str(folder)}
    if page in WITH_A_GPU:
        environment |= {"STAND_IN_GPUS": "h100", "LD_LIBRARY_PATH": str(ROOT / "matrix/testing")}
    history = """git config --global user.name T && git config --global user.email t@example.com
        git init -q -b main && git add . && git commit -qm first && git tag v1.2 && gauntlet run
        git checkout -qb change && mv next.sh suite.sh && git commit --allow-empty -qam second
        gauntlet run"""
    shell(history, folder, environment)
    return environment


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_the_commands_run(page: str, tmp_path: Path) -> None:
    output = shell(runnable(page), tmp_path, make_project(tmp_path, page))
    for shown in re.findall(r"(?m)^ {4}\$ .*\n {4}(.*)", (ROOT / page).read_text()):
        assert shown in output


@cache
def help_of(*command: str) -> str:
    arguments = [str(GAUNTLET), *command, "--help"]
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


COMMANDS = re.findall(r"(?m)^  ([a-z]+)  ", help_of())


def test_the_pages_and_commands_were_found() -> None:
    assert sum(map(bool, map(runnable, PAGES))) >= 8 and {"check", "run", "init"} <= set(COMMANDS)


@pytest.mark.parametrize("page", [*PAGES, "--help"])
def test_every_flag_that_is_named_exists(page: str) -> None:
    if page == "--help":
        text = "".join(help_of(command).partition("Example:")[2] for command in COMMANDS)
    else:
        text = (ROOT / page).read_text()
    for command, rest in re.findall(rf"(?:gauntlet |`)({'|'.join(COMMANDS)})( [^`\n|&#]*)", text):
        for flag in re.findall(r" (--[a-z][a-z\d-]*)", rest):
            assert re.search(rf"{flag}\b(?!-)", help_of(command)), f"{command} {flag}"


@pytest.mark.parametrize("page", PAGES)
def test_links_to_other_pages_lead_to_their_headings(page: str) -> None:
    text = re.sub(r"(?s)```.*?```", "", (ROOT / page).read_text())
    for file, anchor in re.findall(r"\]\(([\w./-]+\.(?:md|png)|)(?:#([\w-]+))?\)", text):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.is_file(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page() -> None:
    index = (ROOT / "docs/README.md").read_text()
    names = {Path(page).name for page in PAGES} - {"README.md"}
    assert [name for name in names if f"({name})" not in index] == []
