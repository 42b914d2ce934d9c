"""The scripts of the GitHub action. tools/checks/workflows runs the whole workflows."""

import shutil
from pathlib import Path

import pytest
import yaml
from project import GAUNTLET, LISTED, ROOT, Outcome, Project

ACTION = ROOT / ".github/actions/gauntlet"


class Stages:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.exchange = project.folder.parent / "exchange"
        self.outputs = project.folder.parent / "outputs"
        project.matrix(LISTED, {"axes": {"gpu": ["cpu", "h100"]}, "infrastructure": ["told"]})
        # GitHub has no backup, and compressing would be most of the time.
        for name, line in {"gh": "true", "xz": "exec cat"}.items():
            project.write({f"../bin/{name}": f"#!/bin/sh\n{line}\n"})
            (project.folder.parent / "bin" / name).chmod(0o755)
        project.commit({"cases": "a b"})

    def __call__(self, name: str, **variables: str) -> Outcome:
        self.outputs.write_text("")
        usual = dict.fromkeys(["MATRIX", "TIER", "BASE", "REQUIRED", "STAND_IN_GPUS"], "") | {
            "STAGE": name,
            "POOL": "h100",
            "GAUNTLET": str(GAUNTLET),
            "EXCHANGE": str(self.exchange),
            "GITHUB_STEP_SUMMARY": str(self.exchange.with_name("summary")),
            "GITHUB_OUTPUT": str(self.outputs),
            "LD_LIBRARY_PATH": str(ROOT / "matrix/testing"),
            "PATH": f"{self.exchange.with_name('bin')}:/usr/bin:/bin",
        }
        return self.project.call(ACTION / "stage.sh", **(usual | variables))

    def all(self, **variables: str) -> Outcome:
        shutil.rmtree(self.exchange, ignore_errors=True)
        self("bundle", **variables).expect(0)
        self("run", STAND_IN_GPUS="h100").expect(0)
        return self("judge", **variables)

    def comment(self) -> str:
        return (self.exchange / "comment.md").read_text()


@pytest.fixture
def stage(project: Project) -> Stages:
    return Stages(project)


def test_the_required_job_always_runs_and_checks_every_other() -> None:
    jobs = yaml.safe_load((ROOT / ".github/workflows/pr.yml").read_text())["jobs"]
    gate = jobs.pop("gate")
    assert gate["if"] == "always()"
    assert set(gate["needs"]) == set(jobs)
    for name in jobs:
        assert f"needs.{name}.result" in gate["steps"][-1]["with"]["required"]


def test_what_may_weaken_the_rules_may_remove_tests() -> None:
    jobs = yaml.safe_load((ROOT / ".github/workflows/pr.yml").read_text())["jobs"]
    inputs = jobs["gate"]["steps"][-1]["with"]
    assert inputs["allow-rule-changes"] == "${{ env.APPROVED }}"
    assert inputs["allow-removed"] == "${{ env.APPROVED == 'true' && '*' || '' }}"


def test_each_stage_must_do_its_work(stage: Stages) -> None:
    stage("judge").expect(1, "Nothing was built")
    stage("bundle").expect(0)
    stage("run").expect(3)
    stage("judge").expect(1)
    stage("run", STAND_IN_GPUS="h100").expect(0)
    stage("judge", REQUIRED="gpus=cancelled").expect(1)
    stage("judge", POOLS='["h100", "h1"]').expect(1, "pool-h1")
    stage("judge", REQUIRED="gpus=success", POOLS='["h100"]').expect(0)
    assert "2 ran on their own device" in stage.comment()
    stage("judge", BASE="nothing").expect(2)
    assert "gave no verdict" in stage.comment()


def test_a_bundle_that_cannot_start_fails_its_pool(stage: Stages, tmp_path: Path) -> None:
    stage.project.write({"../gauntlet-bundle/run": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "gauntlet-bundle/run").chmod(0o755)
    stage.exchange.mkdir()
    archive = stage.exchange / "bundle.tar.xz"
    stage.project.call("tar", "-cf", archive, "-C", tmp_path, "gauntlet-bundle").expect(0)
    stage("run").expect(3, "did not start")


def test_an_infrastructure_fault_fails_its_pool_and_a_rerun_clears_it(stage: Stages) -> None:
    stage("bundle").expect(0)
    stage("run", STAND_IN_GPUS="h100", FAILING="a").expect(3, "Re-run the failed jobs")
    stage("judge").expect(1)
    stage("run", STAND_IN_GPUS="h100", GITHUB_RUN_ATTEMPT="2").expect(0)
    stage("judge").expect(0)


def test_a_store_is_lost_only_if_the_base_had_the_workflows(stage: Stages) -> None:
    stage.project.commit({".github/workflows/pr.yml": "with: {stage: judge}"})
    stage.all().expect(0)
    stage.project.commit({"cases": "a"})
    stage.all().expect(1, "vanished")
    assert "rules-approved" not in stage.comment()
    stage("judge", PULL_REQUEST_HEAD="f" * 40, BASE="HEAD~").expect(1)
    assert "the label `rules-approved`" in stage.comment()
    stage("judge", ALLOW_REMOVED="x y\n*b\n").expect(0)
    shutil.rmtree(stage.project.folder / ".gauntlet")
    stage("judge", KEEP_STORE="true").expect(1, "results are lost")
    assert stage.outputs.read_text() == "keep=true\n"


def test_a_night_accepts_a_removal_that_the_pull_request_tier_has_had(stage: Stages) -> None:
    stage.project.matrix(LISTED, {"axes": {"gpu": ["h100"]}, "tiers": {"pr": {}, "nightly": {}}})
    stage.project.git("commit", "-qa", "--amend", "--no-edit")
    stage.all(TIER="pr").expect(0)
    stage.all(TIER="nightly").expect(0)
    stage.project.commit({"cases": "a renamed"})
    stage.all(TIER="pr", ALLOW_REMOVED="*").expect(0)
    stage.all(TIER="nightly").expect(0, "Removed or skipped, as acknowledged")


def test_the_base_of_each_event(project: Project) -> None:
    def base(event: str, given: str = "", head: str = "") -> Outcome:
        variables = {"GITHUB_EVENT_NAME": event, "EVENT_BASE": given, "PULL_REQUEST_HEAD": head}
        return project.call(ACTION / "base.sh", **variables)

    first = project.commit()
    base("push", "0" * 40).expect(0, first)
    second, third = project.commit(), project.commit()
    base("push", first).expect(0, first)
    base("push", "f" * 40).expect(0, second)  # a forced one
    base("schedule").expect(0, second)
    base("merge_group", first).expect(0, first)
    project.git("checkout", "--detach", first)
    change = project.commit({"new": ""})
    project.git("checkout", "--detach", third)
    project.git("merge", "--no-edit", change)
    base("pull_request", first, change).expect(0, third)
    # A workflow may check out the change itself, and that may be a merge too.
    base("pull_request", first, project.git("rev-parse", "HEAD")).expect(0, first)
    project.git("clone", "--depth=1", f"file://{project.folder}", "../shallow")
    project.folder = project.folder.with_name("shallow")
    base("pull_request", first, change).expect(2, "fetch-depth: 0")
    base("push", first).expect(2, "fetch-depth: 0")
