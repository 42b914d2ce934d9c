"""Bazel's build events, as Bazel 7 writes them for remote, cached and filtered runs."""

import hashlib
import json
from typing import Any

import pytest
from project import Outcome, Project

LOGS = "root/bazel-out/k8-opt/testlogs"
CONFIGURATION = {"id": "c"}
Event = dict[str, Any]


def report(*names: str, **metrics: float) -> str:
    properties = "".join(
        f"<property name='gauntlet.metric.{name}' value='{value}'/>"
        for name, value in metrics.items()
    )
    cases = [
        f"<testcase name='{n}'><properties>{properties}</properties></testcase>" for n in names
    ]
    return f"<testsuite>{''.join(cases)}</testsuite>"


def built(label: str, shards: int, tags: tuple[str, ...] = ()) -> list[Event]:
    """With no shard, a filter has left it out."""
    target = {"label": label, "configuration": CONFIGURATION}
    results = [{"testResult": target | {"run": 1, "shard": n + 1}} for n in range(shards)]
    configured = {"testSize": "SMALL", "tag": tags}
    return [
        {"id": {"targetConfigured": {"label": label}}, "configured": configured},
        {"id": {"targetCompleted": target}, "children": results, "completed": {"success": True}},
    ]


def remote(label: str, xml: str, shard: int = 1, attempt: int = 1, **fields: Any) -> Event:
    blob = f"{hashlib.sha256(xml.encode()).hexdigest()}/{len(xml)}"
    output = [{"name": "test.xml", "uri": f"bytestream://cache.example.com/main/blobs/{blob}"}]
    place = {"label": label, "configuration": CONFIGURATION, "shard": shard, "attempt": attempt}
    result = {"status": "PASSED", "testActionOutput": output, **fields}
    return {"id": {"testResult": place}, "testResult": result}


def ingest(project: Project, events: list[Event], *flags: str) -> Outcome:
    folders = {"makeVariable": {"BINDIR": "bazel-out/k8-opt/bin"}}
    start = [
        {"id": {"workspace": {}}, "workspaceInfo": {"localExecRoot": f"{project.folder}/root"}},
        {"id": {"configuration": CONFIGURATION}, "configuration": folders},
        {"id": {"optionsParsed": {}}, "optionsParsed": {"cmdLine": ["--disk_cache=disk"]}},
    ]
    end = [{"id": {}, "finished": {"exitCode": {"name": "SUCCESS"}}, "lastMessage": True}]
    project.write({"events.json": "".join(json.dumps(e) + "\n" for e in start + events + end)})
    return project.gauntlet("ingest", "events.json", *(flags or ("--commit", "head"))).expect(0)


def gate(project: Project) -> Outcome:
    return project.gauntlet("gate", "--base", "head", "--head", "head")


def test_a_filtered_test_is_no_failure_but_one_that_was_to_run_is(project: Project) -> None:
    project.write({f"{LOGS}/a/t/test.xml": report("x")})
    events = [*built("//a:t", 1), remote("//a:t", report("x"))]
    ingest(project, events + built("//a:l4", 0)).expect(0, "1 test that it was not asked to run")
    assert [result["suite"] for result in project.export()] == ["//a:t"]
    gate(project).expect(0)
    ingest(project, events + built("//a:l4", 1))
    gate(project).expect(1, "not tested: no result")


@pytest.mark.parametrize(
    ("label", "file"),
    [
        ("//a/b:t", f"{LOGS}/a/b/t/test.xml"),
        ("@//:t", f"{LOGS}/t/test.xml"),
        ("@@r+//a:t", f"{LOGS}/external/r+/a/t/test.xml"),
        ("//a:t", "bazel-testlogs/a/t/test.xml"),
        ("//a:t", "disk/cas/{digest:.2}/{digest}"),
    ],
)
def test_a_remote_report_is_found_on_this_machine(project: Project, label: str, file: str) -> None:
    xml = report("x", "y", latency_ms=2)
    project.write({file.format(digest=hashlib.sha256(xml.encode()).hexdigest()): xml})
    ingest(project, [*built(label, 1), remote(label, xml)]).expect(0, "2 passed")
    assert [result["metrics"] for result in project.export()] == [{"latency_ms": [2]}] * 2


def test_another_builds_report_is_not_taken(project: Project) -> None:
    project.write({f"{LOGS}/a/t/test.xml": report("y"), f"{LOGS}/a/s_h100/test.xml": report("y")})
    plain = [*built("//a:t", 1), remote("//a:t", report("x"))]
    ingest(project, plain).expect(0, "counts as one case", "--remote_download_outputs")
    assert [result["name"] for result in project.export()] == ["//a:t"]
    ingest(project, [*built("//a:s_h100", 1, ("gpu-h100",)), remote("//a:s_h100", report("x"))])
    gate(project).expect(1, "its cells and their evidence are unknown")


def test_shards_may_be_empty_or_retried_but_not_absent(project: Project) -> None:
    failed = "<testsuite><testcase name='y'><failure message='no'/></testcase></testsuite>"
    shards = [report("x"), report(), report("y")]
    project.write({f"{LOGS}/a/t/shard_{n + 1}_of_3/test.xml": xml for n, xml in enumerate(shards)})
    project.write({f"{LOGS}/a/t/shard_3_of_3/test_attempts/attempt_1.xml": failed})
    results = [remote("//a:t", shards[0]), remote("//a:t", shards[1], 2)]
    last = [remote("//a:t", failed, 3, status="FAILED"), remote("//a:t", shards[2], 3, 2)]
    ingest(project, built("//a:t", 3) + results + last)
    assert {r["name"]: r["status"] for r in project.export()} == {"x": "passed", "y": "flaky"}
    assert "Missing" not in gate(project).out
    ingest(project, built("//a:t", 3) + results, "--commit", "cut")
    project.gauntlet("gate", "--base", "head", "--head", "cut").expect(1, "from shard 3 of 3")


def test_a_cached_results_timings_count_once_on_each_line(project: Project) -> None:
    xml = report("x", latency_ms=2, error=0.5)
    project.write({f"{LOGS}/a/t/test.xml": xml})
    events = [*built("//a:t", 1), remote("//a:t", xml, executionInfo={"cachedRemotely": True})]
    both = {"latency_ms": [2], "error": [0.5]}
    for commit, flags, metrics in (
        ("change", ["--pr", "7"], both),
        ("merged", [], both),
        ("next", [], {"error": [0.5]}),
    ):
        ingest(project, events, "--commit", commit, *flags)
        assert [result["metrics"] for result in project.export("--commit", commit)] == [metrics]


def test_a_number_out_of_range_makes_its_line_malformed(project: Project) -> None:
    result = {"id": {"testResult": {"label": "//a", "shard": -1e308}}, "testResult": {}}
    project.write({"events.json": json.dumps(result) + "\n"})
    project.gauntlet("ingest", "events.json", "--commit", "c")
    project.gauntlet("log", "--commit", "c").expect(0, "line 1 of the build events")
