"""Checks the files that ship beside the program: the schema, the workflows and the manual."""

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
GAUNTLET = ROOT / "tools/cli/gauntlet_matrix"
SCHEMA = json.loads((ROOT / "matrix/gauntlet.schema.json").read_text())
MANUAL_EXAMPLES = [
    block
    for page in sorted(ROOT.glob("docs/*.md"))
    for block in re.findall(r"```yaml\n((?:#[^\n]*\n)?axes:.*?)```", page.read_text(), re.DOTALL)
]
SHIPPED = [path.read_text() for path in sorted(ROOT.glob("matrix/**/gauntlet.yaml"))]


def shell(line: str, folder: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"GAUNTLET": str(GAUNTLET)} | variables
    return subprocess.run(
        ["bash", "-c", line], cwd=folder, env=environment, capture_output=True, text=True
    )


def as_json(text: str) -> Any:
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def test_there_are_examples() -> None:
    assert MANUAL_EXAMPLES and len(SHIPPED) >= 2


@pytest.mark.parametrize("text", SHIPPED + MANUAL_EXAMPLES, ids=lambda text: f"{len(text)} bytes")
def test_matrix_files_fit_the_schema_and_plan(text: str, tmp_path: Path) -> None:
    jsonschema.validate(as_json(text), SCHEMA)
    (tmp_path / "gauntlet.yaml").write_text(text)
    assert shell("$GAUNTLET plan", tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("zzzzzzzz: 1", ""),
        ("suites: {s: {zzzzzzzz: 1}}", "suites additionalProperties"),
        ("tiers: {t: {zzzzzzzz: 1}}", "tiers additionalProperties anyOf 1"),
        ("waivers: [{zzzzzzzz: 1}]", "waivers items"),
        ("refusals: [{zzzzzzzz: 1}]", "refusals items"),
        ("slurm: [{zzzzzzzz: 1}]", "slurm items"),
    ],
)
def test_the_schema_has_the_keys_that_the_program_has(text: str, path: str, tmp_path: Path) -> None:
    (tmp_path / "gauntlet.yaml").write_text(text)
    known = shell("$GAUNTLET plan", tmp_path).stderr.strip().partition("known: ")[2].split(", ")
    part = SCHEMA["properties"] if path else SCHEMA
    for step in path.split():
        part = part[int(step) if step.isdigit() else step]
    assert sorted(known) == sorted(part["properties"])
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(as_json(text))


def test_the_required_job_always_runs_and_checks_every_other() -> None:
    jobs = yaml.safe_load((ROOT / ".github/workflows/pr.yml").read_text())["jobs"]
    gate = jobs.pop("gate")
    assert gate["if"] == "always()"
    assert set(gate["needs"]) == set(jobs)
    for name in jobs:
        assert f"needs.{name}.result" in gate["steps"][-1]["with"]["required"]


def test_the_actions_stages_on_a_real_pytest_suite(tmp_path: Path) -> None:
    project = tmp_path / "project"
    project.mkdir()
    (project / "gauntlet.yaml").write_text(
        "axes: {gpu: [cpu, h100]}\n"
        "suites: {s: {run: [/usr/bin/python3, -m, pytest, '--junitxml={junit}']}}\n"
    )
    (project / "test_a.py").write_text(
        "def test_a(record_property):\n  record_property('gauntlet.seed', 1)\n"
    )
    commit = "git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m m"
    assert shell(f"git init -q && git add . && {commit} && {commit}", project).returncode == 0

    def stage(name: str, gpus: str = "", required: str = "") -> int:
        outcome = shell(
            f"{ROOT}/.github/actions/gauntlet/stage.sh",
            project,
            STAGE=name,
            MATRIX="",
            TIER="",
            BASE="HEAD~",
            POOL="h100",
            REQUIRED=required,
            EXCHANGE=str(tmp_path / "exchange"),
            GITHUB_STEP_SUMMARY=str(tmp_path / "summary"),
            STAND_IN_GPUS=gpus,
            LD_LIBRARY_PATH=str(ROOT / "matrix/testing"),
        )
        print(outcome.stdout, outcome.stderr)
        return outcome.returncode

    assert stage("judge") == 1
    assert stage("bundle") == 0
    assert stage("run") == 3
    assert stage("judge") == 1
    assert stage("run", gpus="h100") == 0
    assert stage("judge", required="gpus=cancelled") == 1
    assert stage("judge", required="gpus=success") == 0
    assert "2 ran on their own device" in (tmp_path / "summary").read_text()
