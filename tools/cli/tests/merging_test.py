"""What a store holds depends only on which records came, and damage is never read as data."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from project import GAUNTLET, LISTED, Project

CELLS = [{"mode": "a"}, {"mode": "b"}]


def result_file(rng: random.Random, commit: str, name: str) -> str:
    """A worker's file, from a machine whose clock is wrong by up to years."""
    clock = rng.uniform(1e9, 3e9)
    plan = [{"suite": "s", "cell": cell} for cell in CELLS]
    run = {"id": name, "kind": "tier", "commit": commit, "tier": "pr", "plan": plan}
    lines: list[Any] = [{"gauntlet_results": 1, "run": run | {"created": clock}}]
    for cell in rng.sample(CELLS, rng.randint(1, 2)):
        reach = rng.choice(["ran", "ran", "compiled"])
        cases = [
            {"name": test, "evidence": reach, "status": status}
            | ({"message": rng.choice(["too big", "too small"])} if status == "failed" else {})
            for test in "xyz"
            for status in rng.choices(["passed", "failed", "skipped"], [5, 2, 1])
        ]
        lines.append({"suite": "s", "cell": cell, "reach": reach, "started": clock, "cases": cases})
    return "".join(json.dumps(line) + "\n" for line in lines)


def content(project: Project, store: str) -> Any:
    """The verdict and the results, without the ids and times of runs."""
    gate = project.gauntlet("gate", "--base", "base", "--head", "head", "--json", "--store", store)
    results = json.loads(project.gauntlet("export", "--json", "--store", store).expect(0).out)
    rows = [row | {"run": "", "time": ""} for row in results["results"]]
    return json.loads(gate.out), sorted(json.dumps(row, sort_keys=True) for row in rows)


@pytest.mark.parametrize("seed", range(12))
def test_any_order_and_any_route_give_the_same_store(project: Project, seed: int) -> None:
    rng = random.Random(seed)
    files = {f"{i}.jsonl": result_file(rng, ["base", "head"][i % 2], f"r{i}") for i in range(6)}
    project.write(files)
    project.gauntlet("ingest", *files, "--store", "straight.db").expect(0)
    expected = content(project, "straight.db")
    twice = rng.sample(2 * list(files), 12)
    project.gauntlet("ingest", *twice, "--store", "shuffled.db").expect(0)
    assert content(project, "shuffled.db") == expected
    project.gauntlet("ingest", *twice[:5], "--store", "left.db").expect(0)
    project.gauntlet("ingest", *twice[5:], "--store", "right.db").expect(0)
    project.gauntlet("ingest", "right.db", "left.db", "--store", "joined.db").expect(0)
    project.gauntlet("ingest", "joined.db", "--store", "left.db").expect(0)
    assert content(project, "joined.db") == content(project, "left.db") == expected


def test_a_clean_report_never_joins_a_dirty_run(project: Project) -> None:
    project.matrix(LISTED)
    project.commit({"cases": "a"})
    project.write({"cases": "a b", "r.xml": "<testsuite><testcase name='c'/></testsuite>"})
    project.gauntlet("run").expect(0)
    project.gauntlet("ingest", "r.xml", "--tier", "default", "--suite", "s").expect(0)
    results = json.loads(project.gauntlet("export", "--json").out)["results"]
    assert {row["name"]: row["dirty"] for row in results} == {"a": True, "b": True, "c": False}


@pytest.fixture
def store(project: Project) -> Path:
    project.matrix(LISTED, {"axes": {"mode": ["a", "b", "c"]}})
    for failure in ("first", "second"):
        project.commit({"cases": " ".join(f"t{i}" for i in range(40)) + f" bad:{failure}"})
        project.gauntlet("run").expect(1)
    return project.folder / ".gauntlet/results.db"


def test_a_damaged_store_is_reported_or_read_as_it_was(project: Project, store: Path) -> None:
    commands = (["export", "--json"], ["gate", "--base", "HEAD~", "--json"])
    whole, expected = store.read_bytes(), [project.gauntlet(*command) for command in commands]
    used = [place for place, byte in enumerate(whole) if byte]
    rng = random.Random(1)
    reported = 0
    for _ in range(150):
        damaged = bytearray(whole)
        for place in rng.sample(used, 2):
            damaged[place] ^= 1 << rng.randrange(8)
        project.call("rm", "-f", f"{store}-wal", f"{store}-shm")
        store.write_bytes(damaged)
        for command, before in zip(commands, expected, strict=True):
            outcome = project.gauntlet(*command)
            assert outcome == before or (outcome.code > 1 and store.name in outcome.err), outcome
            reported += outcome != before
    assert reported > 100


def test_a_damaged_store_is_neither_merged_nor_backed_up(project: Project, store: Path) -> None:
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE results SET status = 2 WHERE status = 7")
    project.gauntlet("ingest", str(store), "--store", "other.db").expect(2, "damaged")
    project.gauntlet("export", "--store", "other.db").expect(2, "no such run")
    project.gauntlet("backup", "--out", "copy.db").expect(2, "damaged")
    assert list(project.folder.glob("copy*")) == []


def test_a_damaged_artifact_is_not_merged_as_another(project: Project) -> None:
    project.matrix(["sh", "-c", "echo kept >{out}/a.txt"], artifacts=["*.txt"])
    project.gauntlet("run", "--store", "one.db").expect(0)
    (artifact,) = project.folder.glob("one.artifacts/*/a.txt")
    artifact.write_text("kapt\n")
    project.gauntlet("ingest", "one.db", "--store", "two.db").expect(0, "a.txt is damaged")
    assert list(project.folder.glob("two.artifacts/*/a.txt")) == []


def test_a_damaged_schema_is_reported_as_damage(project: Project, store: Path) -> None:
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("ALTER TABLE results RENAME COLUMN seconds TO secondr")
    for command in (["export"], ["gate", "--base", "HEAD~"], ["run"]):
        project.gauntlet(*command).expect(2, "the store is damaged")


def test_a_store_on_a_read_only_mount_can_be_read(project: Project, store: Path) -> None:
    mount = 'mount --bind .gauntlet .gauntlet && mount -o remount,bind,ro .gauntlet && exec "$@"'
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-"]
    if project.call(*read_only, "true").code != 0:
        pytest.skip("this machine allows no mount namespace")
    for command in (["export"], ["trends"], ["gate", "--base", "HEAD~"]):
        expected = project.gauntlet(*command)
        project.call("rm", "-f", f"{store}-wal", f"{store}-shm")
        assert project.call(*read_only, GAUNTLET, *command) == expected
    project.call(*read_only, GAUNTLET, "ingest", store, "--store", "other.db").expect(0)
    project.call(*read_only, GAUNTLET, "run").expect(3, "results.db")


def test_a_store_on_a_network_file_system_has_no_shared_memory(project: Project) -> None:
    nfs = "int statfs(const char* path, long* kind) { *kind = 0x6969; return 0; }"
    project.write({"nfs.c": nfs})
    project.call("gcc", "-shared", "-fPIC", "-o", "nfs.so", "nfs.c").expect(0)
    project.matrix(["true"])
    # The 19th byte of an SQLite file is 2 with a write-ahead log, and 1 with a rollback journal.
    for preload, journal in (("", 2), (str(project.folder / "nfs.so"), 1)):
        project.gauntlet("run", LD_PRELOAD=preload, ASAN_OPTIONS="verify_asan_link_order=0").expect(
            0
        )
        assert (project.folder / ".gauntlet/results.db").read_bytes()[18] == journal
    assert len(project.export()) == 2


def test_ingesting_a_store_counts_the_cases_of_each_run(project: Project) -> None:
    project.matrix(LISTED)
    project.compare({"cases": "a b"}, {"cases": "a b:wrong"})
    outcome = project.gauntlet("ingest", ".gauntlet/results.db", "--store", "../other.db")
    outcome.expect(0, "1 file read: 3 passed, 1 failed (4 cases in 2 runs)")
