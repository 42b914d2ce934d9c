"""Checks the files that ship beside the program: the schema and the manual."""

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
# Copied from the release at 2c6223b. Never edit them to follow a change of the format.
RELEASED = {
    name: (ROOT / f"tools/cli/tests/data/matrix-v1-{name}.yaml").read_text()
    for name in ("engine", "every-key")
}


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


def planned(text: str, tier: str, folder: Path) -> list[dict[str, Any]]:
    (folder / "gauntlet.yaml").write_text(text)
    outcome = shell(f"$GAUNTLET plan --tier {tier} --json", folder)
    assert outcome.returncode == 0, outcome.stderr
    return list(json.loads(outcome.stdout)["cells"])


def test_the_first_releases_own_matrix_plans_every_suite(tmp_path: Path) -> None:
    text = RELEASED["engine"]
    matrix = as_json(text)
    jsonschema.validate(matrix, SCHEMA)
    for tier, suites in {
        "pr": matrix["tiers"]["pr"]["suites"],
        "nightly": matrix["suites"],
    }.items():
        cells = planned(text, tier, tmp_path)
        assert {cell["suite"] for cell in cells} == set(suites)
        assert {cell["cell"]["gpu"] for cell in cells} == set(matrix["axes"]["gpu"])
        assert {cell["cell"]["gpu"] for cell in cells if cell["must_run"]} == {"cpu", "h100"}


def test_every_key_of_the_first_release_is_still_read(tmp_path: Path) -> None:
    cells = planned(RELEASED["every-key"], "nightly", tmp_path)
    assert [(cell["suite"], cell["cell"]) for cell in cells] == [
        ("a", {"gpu": "cpu", "mode": "off"}),
        ("a", {"gpu": "l4", "mode": "on"}),
        ("a", {"gpu": "l4", "mode": "off"}),
    ]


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
