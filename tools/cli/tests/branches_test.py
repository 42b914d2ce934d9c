"""Branches, pull requests and the base's rules, with a store's file and through a server."""

import json
import random
import shlex
from typing import Any

import pytest
from project import GAUNTLET, LISTED, PYTEST, Project
from serving import Server

CPU = {"axes": {"gpu": ["cpu"]}}
TWO_TYPES = {"axes": {"gpu": ["cpu"], "dtype": ["f32", "f16"]}}
PASSES = {"test_a.py": "def test_a(): pass"}
FAILS = {"test_a.py": "def test_a(): assert 0, 'a plain bug'"}
WAIVER = {"test": "*", "strict": False, "reason": "later", "owner": "o", "expires": "2099-01-01"}


@pytest.fixture(params=["file", "server"])
def team(request: pytest.FixtureRequest, project: Project, server: Server) -> Project:
    if request.param == "server":
        server.serve_the_project()
    return project


def on_main(project: Project, files: dict[str, str], **variables: str) -> None:
    project.commit(files)
    assert project.gauntlet("run", **variables).code in (0, 1)


def push(project: Project, files: dict[str, str], *flags: str, **variables: str) -> None:
    project.commit(files)
    assert project.gauntlet("run", "--against", "main", *flags, **variables).code in (0, 1)


def branch(project: Project, name: str) -> None:
    project.git("checkout", "-qb", name, "main")


def reasons(project: Project, *flags: str) -> list[str]:
    """Those that block."""
    outcome = project.gauntlet("gate", "--base", "main", "--json", *flags)
    blocking = [c["reason"] for c in json.loads(outcome.out)["causes"] if c["blocking"]]
    assert outcome.code == bool(blocking), outcome.err
    return blocking


def trends(project: Project, *flags: str) -> Any:
    return json.loads(project.gauntlet("trends", "--json", *flags).expect(0).out)


def test_an_unmerged_change_is_no_part_of_the_main_line(team: Project) -> None:
    team.matrix(PYTEST, CPU)
    on_main(team, PASSES)
    branch(team, "pr1")
    push(team, FAILS)
    branch(team, "pr2")
    push(team, {})
    main = trends(team)
    assert (main["runs"], main["failures"], main["flakes"]) == (1, [], [])
    assert len(trends(team, "--ref", "pr1")["failures"]) == 1
    failures = 'gauntlet_new_failures{gpu="cpu",suite="s",tier="default"} '
    team.gauntlet("metrics").expect(0, failures + "0")
    team.gauntlet("metrics", "--ref", "pr1").expect(0, failures + "1")
    team.gauntlet("trends", "--ref", "pr3").expect(2, "no runs of 'pr3'", "pr1, pr2")


def test_a_branch_behind_main_is_compared_with_the_merge_base(team: Project) -> None:
    team.matrix(PYTEST, CPU)
    on_main(team, {"test_a.py": "def test_a(): pass\ndef test_old(): assert 0"})
    team.git("branch", "pr")
    on_main(team, {"test_a.py": "def test_a(): pass\ndef test_old(): pass\ndef test_new(): pass"})
    team.git("checkout", "-q", "pr")
    push(team, {"README": "docs"})
    team.gauntlet("gate", "--base", "main").expect(0, "merge base", "Fails the same way")


def test_an_ancestor_that_stands_in_excuses_nothing(team: Project) -> None:
    team.matrix(PYTEST, CPU)
    on_main(team, FAILS)
    team.commit(PASSES)
    branch(team, "pr")
    team.commit(FAILS)
    team.gauntlet("bundle", "--against", "main", "--no-base", "--out", "../b.tar").expect(0)
    team.call("sh", "-c", "cd .. && tar xf b.tar && gauntlet-bundle/run --out out/").expect(1)
    team.git("checkout", "-q", "main")
    team.gauntlet("ingest", "../out").expect(0)
    assert reasons(team, "--head", "pr") == ["no-baseline"]
    assert trends(team, "--ref", "pr")["runs"] == trends(team)["runs"] == 1
    team.git("checkout", "-q", "pr")
    team.gauntlet("run", "--against", "main").expect(1)
    assert reasons(team) == ["new-failure"]


def test_a_changes_own_race_never_becomes_a_known_flake(team: Project) -> None:
    team.matrix(PYTEST, CPU, retries=1)
    on_main(team, PASSES)
    branch(team, "pr")
    race = """import os
def test_a():
    if not os.path.exists("a.seen"):
        open("a.seen", "w").close()
        assert 0, "race"
    os.remove("a.seen")
"""
    for files in ({"test_a.py": race}, {}):
        push(team, files)
        assert reasons(team) == ["new-flake"]


FLAKES_ON_DEMAND = """import os
def test_a():
    mark = os.environ["GAUNTLET_DTYPE"] + ".seen"
    if os.path.exists(mark):
        os.remove(mark)
        assert 0, "port in use"
def test_b(): assert not os.environ.get("HARD"), "port in use"
"""


def test_the_report_says_where_a_test_has_flaked_and_the_scope_can_widen(team: Project) -> None:
    team.matrix(PYTEST, TWO_TYPES, retries=1)
    on_main(team, {"test_a.py": FLAKES_ON_DEMAND, "f32.seen": ""})
    on_main(team, {}, HARD="1")
    on_main(team, {})
    branch(team, "other-cell")
    push(team, {"f16.seen": ""})
    history = "flaky on the main line: once in [dtype=f32 gpu=cpu]"
    team.gauntlet("gate", "--base", "main").expect(1, "no known flake", history, "flakes_across")
    branch(team, "both-attempts")
    push(team, {"README": ""}, HARD="1")
    team.gauntlet("gate", "--base", "main").expect(1, "New failure", "flaky on the main line")
    team.git("checkout", "-q", "main")
    team.matrix(PYTEST, TWO_TYPES | {"flakes_across": ["dtype"]}, retries=1)
    on_main(team, {})
    branch(team, "widened")
    push(team, {"f16.seen": ""})
    team.gauntlet("gate", "--base", "main").expect(0, "Known flake")


def test_a_pull_requests_failure_outlasts_a_run_that_counts_for_everyone(team: Project) -> None:
    team.matrix(LISTED)
    on_main(team, {"cases": "a"})
    branch(team, "pr")
    push(team, {}, "--pr", "3", FAILING="a")
    team.gauntlet("run").expect(0)
    assert reasons(team, "--pr", "3") == ["new-flake"]
    assert reasons(team, "--pr", "4") == []


def test_a_pull_requests_failure_outlasts_merging(project: Project) -> None:
    project.matrix(LISTED)
    on_main(project, {"cases": "a"})
    branch(project, "pr")
    project.commit()
    project.gauntlet("run", "--pr", "3", "--store", "../a.db", FAILING="a").expect(1)
    project.gauntlet("run", "--store", "../b.db").expect(0)
    project.gauntlet("ingest", "../b.db", "../a.db").expect(0)
    assert reasons(project, "--pr", "3") == ["new-flake"]


def run_dirty(project: Project, cases: str, **variables: str) -> None:
    project.write({"cases": cases})
    assert project.gauntlet("run", **variables).code in (0, 1)
    project.git("checkout", "-q", ".")


def flake(project: Project, **variables: str) -> None:
    project.gauntlet("run", **variables).expect(1)
    project.gauntlet("run", "--failed").expect(0)


def test_a_dirty_base_excuses_no_failure(team: Project) -> None:
    team.matrix(LISTED)
    team.commit({"cases": "a b"})
    run_dirty(team, "a:wrong")
    branch(team, "pr")
    team.commit({"cases": "a:wrong"})
    team.gauntlet("run").expect(1)
    assert reasons(team) == ["no-baseline"]
    team.gauntlet("run", "--against", "main").expect(1)
    assert reasons(team) == ["new-failure", "vanished"]


def test_a_dirty_base_hides_no_deleted_test(team: Project) -> None:
    team.matrix(LISTED)
    on_main(team, {"cases": "a b"})
    team.commit()
    run_dirty(team, "a")
    branch(team, "pr")
    push(team, {"cases": "a"})
    assert reasons(team) == ["vanished"]


def test_a_dirty_flake_is_not_known(team: Project) -> None:
    team.matrix(LISTED)
    on_main(team, {"cases": "a"})
    team.write({"cases": "a b"})
    flake(team, FAILING="a")
    on_main(team, {"cases": "a"})
    branch(team, "pr")
    team.commit()
    flake(team, FAILING="a")
    assert reasons(team) == ["new-flake"]


def test_a_dirty_pass_does_not_hide_a_red_main_line(team: Project) -> None:
    team.matrix(LISTED, CPU)
    on_main(team, {"cases": "a"})
    on_main(team, {"cases": "a:wrong"})
    run_dirty(team, "a")
    main = trends(team)
    assert (main["runs"], len(main["failures"]), main["flakes"]) == (2, 1, [])
    team.gauntlet("metrics").expect(
        0, 'gauntlet_new_failures{gpu="cpu",suite="s",tier="default"} 1'
    )


def test_each_view_counts_the_dirty_runs_that_it_leaves_out(team: Project) -> None:
    team.matrix(LISTED, CPU)
    on_main(team, {"cases": "a"})
    assert "Left out" not in team.gauntlet("trends").expect(0).out
    run_dirty(team, "a:wrong")
    run_dirty(team, "a:worse")
    team.gauntlet("run", "--suite", "s").expect(0)
    team.gauntlet("trends").expect(0, "Left out: 2 runs with uncommitted changes", "Failing: none")
    assert trends(team)["dirty_runs"] == 2
    team.gauntlet("trends", "--tier", "ad hoc").expect(0, "The last 3 runs", "count as ad hoc")
    assert "left out 2 runs of the tier default" in team.gauntlet("metrics").expect(0).err


def test_the_remedy_for_a_renamed_test_clears_it(team: Project) -> None:
    team.matrix(LISTED, CPU)
    on_main(team, {"cases": "a old"})
    branch(team, "pr")
    push(team, {"cases": "a new"})
    report = team.gauntlet("gate", "--base", "main").expect(1, "run the gate with --allow").out
    assert "repeat:" not in report
    (cause,) = json.loads(team.gauntlet("gate", "--base", "main", "--json").out)["causes"]
    assert f"remedy: {cause['remedy']}\n" in report
    assert reasons(team, *shlex.split(report.partition("run the gate with")[2])) == []


def test_the_remedy_for_an_absent_gpu_clears_it(team: Project) -> None:
    axes = {"axes": {"gpu": ["cpu", "h100"]}}
    team.matrix(LISTED, axes)
    on_main(team, {"cases": "a"})
    report = team.gauntlet("gate", "--base", "main").expect(1, "Missing", "`must_run: ").out
    condition = report.partition("`must_run: ")[2].partition("`")[0]
    team.matrix(LISTED, axes | {"tiers": {"default": {"must_run": condition}}})
    on_main(team, {})
    assert reasons(team) == []


def test_dirty_runs_alone_can_still_be_looked_at(team: Project) -> None:
    team.matrix(LISTED, CPU)
    team.commit({"cases": "a"})
    run_dirty(team, "a:unfinished")
    assert len(trends(team, "--tier", "default")["failures"]) == 1
    team.gauntlet("report", "--out", "../site").expect(0)
    for words in ("+dirty", "unfinished"):
        team.call("grep", "-rqF", words, "../site/gauntlet-data").expect(0)


def test_a_commit_is_judged_by_clean_results_and_a_working_tree_by_its_own(team: Project) -> None:
    team.matrix(LISTED)
    on_main(team, {"cases": "a"})
    branch(team, "pr")
    head = team.commit({"cases": "a:wrong"})
    run_dirty(team, "a")
    team.gauntlet("gate", "--base", "main").expect(1, "no results", "from a clean checkout")
    team.gauntlet("run").expect(1)
    team.write({"cases": "a"})
    team.gauntlet("run").expect(0)
    for name in (head, head[:8]):
        assert reasons(team, "--head", name) == ["new-failure"]
    for flags in ([], ["--head", "HEAD"], ["--head", "pr"]):
        assert reasons(team, *flags) == []
    team.gauntlet("gate", "--base", "HEAD").expect(0, "+dirty", "Fixed")


@pytest.mark.parametrize("later_commits", [0, 1])
def test_a_known_flake_excuses_only_the_same_failure(project: Project, later_commits: int) -> None:
    project.matrix(["sh", "-c", LISTED[2].replace(":told", ":$WHY"), *LISTED[3:]])
    project.commit({"cases": "a"})
    flake(project, FAILING="a", WHY="race")
    for _ in range(later_commits):
        on_main(project, {})
    for why, code, words in (("race", 0, "Known flake"), ("illegal", 1, "with another failure")):
        branch(project, why)
        project.commit({"README": why})
        flake(project, FAILING="a", WHY=why)
        gate = project.gauntlet("gate", "--base", "main").expect(code, words)
        assert "flakes_across" not in gate.out


def test_a_bug_that_was_mended_at_once_is_not_called_a_flake(project: Project) -> None:
    project.matrix(LISTED)
    for failing in ("", "a", ""):
        on_main(project, {"cases": "a"}, FAILING=failing)
    branch(project, "pr")
    project.commit()
    flake(project, FAILING="a")
    gate = project.gauntlet("gate", "--base", "main").expect(1, "no known flake", "proves no flake")
    assert "flakes_across" not in gate.out and "flaky on the main line" not in gate.out


def test_a_branch_with_old_waivers_is_told_to_rebase(project: Project) -> None:
    project.matrix(LISTED, {"waivers": [WAIVER | {"expires": "2020-01-01"}]})
    on_main(project, {"cases": "a"})
    project.git("branch", "pr")
    project.matrix(LISTED, {"waivers": [WAIVER]})
    project.commit()
    project.git("checkout", "-q", "pr")
    push(project, {"README": ""})
    project.gauntlet("gate", "--base", "main").expect(1, "Rebase to get", "or rebase if")


def test_a_change_cannot_waive_its_own_failure(team: Project) -> None:
    team.matrix(PYTEST, CPU)
    on_main(team, PASSES)
    team.call("cp", "gauntlet.yaml", "../main.yaml")
    branch(team, "pr")
    team.matrix(PYTEST, CPU | {"waivers": [WAIVER]})
    push(team, FAILS)
    for flags in ([], ["--matrix", "../main.yaml"]):
        assert reasons(team, *flags) == ["weaker-rules", "new-failure"]
    assert reasons(team, "--allow-rule-changes") == []
    team.gauntlet("gate", "--base", "main", "--markdown", "../c.md")
    assert "adds a waiver of '*' until 2099-01-01" in team.read("../c.md").split("**")[2]


RULES: dict[str, Any] = {
    "axes": {"gpu": ["cpu", "h100"], "dtype": ["f32", "f16"], "mode": ["a", "b"]},
    "suites": {"s": {"run": LISTED}, "t": {"run": LISTED, "test_timeout": "1m"}},
    "tiers": {"pr": {"strength": 2, "must_run": "gpu == cpu"}},
    "waivers": [WAIVER | {"test": "old*", "when": "dtype == f16", "expires": "2090-01-01"}],
    "limits": {"latency_ms": "3%"},
}


def with_waiver(**keys: object) -> dict[str, Any]:
    return {"waivers": [RULES["waivers"][0] | keys]}


def with_tier(**keys: object) -> dict[str, Any]:
    return {"tiers": {"pr": RULES["tiers"]["pr"] | keys}}


def with_suite(**keys: object) -> dict[str, Any]:
    return {"suites": RULES["suites"] | {"t": RULES["suites"]["t"] | keys}}


# What each change is called, or None if it weakens nothing.
RULE_CHANGES: list[tuple[dict[str, Any], str | None]] = [
    (with_waiver(test="o*"), "adds a waiver"),
    (with_waiver(when="mode == a"), "widens the waiver"),
    (with_waiver(expires="2091-01-01"), "widens the waiver"),
    ({"refusals": [{"test": "*", "reason": "r"}]}, "adds a refusal"),
    ({"exclude": [{"when": "dtype == f16", "reason": "r"}]}, "excludes cells"),
    (with_tier(strength=1), "lowers the strength"),
    (with_tier(must_run="gpu == cpu and mode == a"), "loosens `must_run`"),
    (with_tier(suites=["s"]), "drops the suite t from"),
    (with_tier(when="mode == a"), "narrows `when` of the tier"),
    ({"tiers": {"easy": {"strength": 1}} | RULES["tiers"]}, "lowers the strength"),
    ({"limits": {}}, "loosens the limit of latency_ms"),
    ({"suites": {"s": {"run": LISTED}}}, "drops the suite t"),
    (with_suite(when="mode == a"), "narrows `when` of the suite"),
    (with_suite(axes=["gpu", "dtype"]), "drops mode=b"),
    ({"axes": RULES["axes"] | {"mode": ["a"]}}, "drops mode=b"),
    ({"infrastructure": ["assert"]}, "infrastructure pattern"),
    ({"main_branch": "pr"}, "main_branch"),
    ({"flakes_across": "all"}, "flakes be known"),
    (with_suite(timeout="2h"), "loosens `timeout`"),
    (with_suite(test_timeout="2m"), "loosens `test_timeout`"),
    ({"suites": RULES["suites"] | {"t": {"run": LISTED}}}, "loosens `test_timeout`"),
    (with_suite(retries=1), "raises `retries` of the suite t from 0 to 1"),
    (with_suite(timeout="10m", test_timeout="30s"), None),
    ({"waivers": []}, None),
    (with_waiver(test="older*", when="not (dtype != f16) and mode == a"), None),
    (with_tier(strength="all", must_run="gpu != h100"), None),
    ({"limits": {"latency_ms": "1%"}}, None),
    ({"axes": RULES["axes"] | {"mode": ["a", "b", "c"]}, "exclude": ["mode == c"]}, None),
]


def test_each_weakening_is_red_and_first_and_no_tightening_is(project: Project) -> None:
    on_main(project, {"gauntlet.yaml": json.dumps(RULES), "cases": "a"})
    for number, (change, words) in enumerate(RULE_CHANGES):
        branch(project, f"pr{number}")
        push(project, {"gauntlet.yaml": json.dumps(RULES | change)})
        gate = project.gauntlet("gate", "--base", "main")
        if words is None:
            gate.expect(0)
            continue
        assert gate.expect(1, words).out.partition("BLOCKS  ")[2].startswith("Weakens"), change
        assert "weaker-rules" not in reasons(project, "--allow-rule-changes")
    assert trends(project)["runs"] == 1


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("gauntlet.yaml", "axes: {a: [1]}\rlimits:\u00a0{}\r".encode("utf-16"), "adds a waiver"),
        ("matrix/gauntlet.yaml", b"axes: {a: [1]}", "adds a waiver"),
        ("gauntlet.yaml", b"axes: [", "cannot be read"),
    ],
    ids=["as typed", "moved", "broken"],
)
def test_the_bases_rules_are_found_in_git(
    team: Project, name: str, content: bytes, words: str
) -> None:
    team.write({name: ""})
    (team.folder / name).write_bytes(content)
    team.commit()
    branch(team, "pr")
    team.git("rm", "-q", name)
    team.matrix(LISTED, {"axes": {"a": [1]}, "waivers": [WAIVER]})
    team.commit({"cases": "a:wrong"})
    team.gauntlet("run").expect(0)
    team.gauntlet("gate", "--base", "main").expect(1, "Weakens the rules", words)
    team.gauntlet("gate", "--base", "main", "--allow-rule-changes").expect(0)


def test_a_looser_must_run_does_not_hide_the_missing_gpu(project: Project) -> None:
    gpus = {"axes": {"gpu": ["cpu", "h100"]}}
    project.matrix(LISTED, gpus | {"tiers": {"pr": {}}})
    project.commit({"cases": "a"})
    branch(project, "pr")
    project.matrix(LISTED, gpus | {"tiers": {"pr": {"must_run": "gpu == cpu"}}})
    push(project, {})
    assert reasons(project) == ["weaker-rules", "missing"]


def test_tests_that_trade_places_are_noticed_though_the_counts_agree(project: Project) -> None:
    project.matrix(LISTED)
    on_main(project, {"cases": "a b c:wrong"})
    for cases, expected in (("a d c:wrong", "vanished"), ("a b:wrong c", "new-failure")):
        branch(project, expected)
        push(project, {"cases": cases})
        assert reasons(project) == [expected]


def test_removing_a_waiver_applies_at_once(project: Project) -> None:
    project.matrix(LISTED, {"waivers": [WAIVER]})
    on_main(project, {"cases": "a"})
    branch(project, "pr")
    project.matrix(LISTED)
    push(project, {"cases": "a:wrong"})
    assert reasons(project) == ["new-failure"]


def test_a_clear_step_is_flagged_by_its_third_night(team: Project) -> None:
    nights = [3.416, 5.756, 5.304, 4.669, 4.95, 28.39, 49.83, 29.63, 49.3, 52.72, 29.4, 49.8, 30]
    commits = []
    for night, value in enumerate(nights, 1):
        metric = f"<property name='gauntlet.metric.latency_ms' value='{value}'/>"
        case = f"<testcase name='k'><properties>{metric}</properties></testcase>"
        commits.append(team.commit({"r.xml": f"<testsuite>{case}</testsuite>"}))
        team.gauntlet("ingest", "r.xml", "--tier", "nightly", "--set", "gpu=cpu").expect(0)
        steps = [step["first_bad"] for step in trends(team)["regressions"]]
        if night not in (6, 7):
            assert steps == commits[5:6], night


def test_a_module_that_imports_again_is_no_longer_failing(project: Project) -> None:
    project.matrix(PYTEST)
    for files, failures in ((PASSES, 0), ({"test_a.py": "import absent"}, 2), (PASSES, 0)):
        on_main(project, files)
        assert len(trends(project)["failures"]) == failures


def test_the_main_line_is_in_the_order_of_its_commits(project: Project) -> None:
    project.matrix(LISTED)
    commits = [project.commit({"cases": "a:wrong" if i >= 3 else "a"}) for i in range(6)]
    for commit in random.Random(1).sample(commits, len(commits)):
        project.git("checkout", "-q", "--detach", commit)
        project.gauntlet("run")
    project.commit({"cases": "a"})
    project.gauntlet("run").expect(0)
    main = trends(project)
    (failure,) = main["failures"]
    assert (main["runs"], failure["last_good"], failure["first_bad"]) == (6, *commits[2:4])


@pytest.mark.parametrize(
    ("variables", "ref", "number"),
    [
        ({"GITHUB_REF": "refs/pull/7/merge", "GITHUB_HEAD_REF": "main"}, "main", 7),
        ({"GITHUB_REF": "refs/heads/release"}, "release", None),
        ({"CI_MERGE_REQUEST_IID": "8", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "x"}, "x", 8),
        ({"BUILDKITE_BRANCH": "y", "BUILDKITE_PULL_REQUEST": "false"}, "y", None),
    ],
)
def test_a_detached_checkout_takes_its_ref_from_the_ci(
    project: Project, variables: dict[str, str], ref: str, number: int | None
) -> None:
    project.matrix(LISTED)
    project.commit({"cases": "a"})
    project.git("checkout", "-q", "--detach")
    project.gauntlet("run", **variables).expect(0)
    (result,) = json.loads(project.gauntlet("export", "--json").out)["results"]
    assert (result["ref"], result.get("pull_request")) == (ref, number)
    project.gauntlet("trends").expect(2, "no runs of the main line")


def test_the_matrix_file_or_the_only_branch_names_the_main_line(project: Project) -> None:
    project.git("checkout", "-qb", "trunk")
    project.matrix(LISTED)
    on_main(project, {"cases": "a"})
    assert trends(project)["runs"] == 1
    project.git("checkout", "-qb", "main")
    project.matrix(LISTED, {"main_branch": "develop"})
    on_main(project, {})
    project.git("checkout", "-qb", "develop")
    on_main(project, {"cases": "a:wrong"})
    assert (trends(project)["runs"], len(trends(project)["failures"])) == (1, 1)


def test_a_runners_store_can_be_merged_and_served(project: Project, server: Server) -> None:
    project.matrix(PYTEST, CPU)
    project.commit(PASSES)
    project.call(GAUNTLET, "run", "--store", server.store).expect(0)
    project.gauntlet("ingest", str(server.store)).expect(0, "1 passed")
    project.gauntlet("ingest", str(server.store)).expect(0, "1 stored already")
    merged = project.gauntlet("export", "--json").out
    project.write({"../export.json": merged})
    project.gauntlet("ingest", "../export.json").expect(2, "ingest the store itself")
    server.start()
    project.store = server.url
    assert project.gauntlet("export", "--json").out == merged
    project.gauntlet("gate", "--base", "HEAD").expect(0)
    project.gauntlet("run").expect(2, "only reads", "--uploads")
    assert project.git("status", "--short") == ""


def two_tiers(project: Project) -> None:
    """Both tiers run the suite `s`, and only the nightly runs `slow`. They have the same tests."""
    suites = {"s": {"run": LISTED}, "slow": {"run": LISTED}}
    tiers = {"pr": {"suites": ["s"]}, "nightly": {}}
    project.matrix(LISTED, CPU | {"suites": suites, "tiers": tiers})


def run_tiers(project: Project, cases: str, *tiers: str) -> None:
    project.commit({"cases": cases})
    for tier in tiers:
        project.gauntlet("run", "--tier", tier).expect(0)


def vanished_at_night(project: Project, *flags: str) -> list[str]:
    causes = json.loads(project.gate("--tier", "nightly", "--json", *flags).out)["causes"]
    findings = [finding for cause in causes if cause["blocking"] for finding in cause["findings"]]
    return sorted(f"{finding['suite']} {finding['test']}" for finding in findings)


@pytest.mark.parametrize("later_tiers", [["nightly"], ["pr", "nightly"]])
def test_only_what_another_tier_lost_since_the_last_night_may_go(
    team: Project, later_tiers: list[str]
) -> None:
    two_tiers(team)
    run_tiers(team, "a b c", "pr", "nightly")
    run_tiers(team, "a b", "pr")
    run_tiers(team, "a", *later_tiers)
    assert vanished_at_night(team) == ["s b", "s c", "slow b", "slow c"]
    unseen = [] if "pr" in later_tiers else ["s b"]
    assert vanished_at_night(team, "--allow-removed-in", "pr") == [*unseen, "slow b", "slow c"]


def test_a_pull_request_gets_the_main_lines_removals_and_not_its_own(team: Project) -> None:
    two_tiers(team)
    run_tiers(team, "a b c", "pr", "nightly")
    run_tiers(team, "a b", "pr")
    branch(team, "pr1")
    run_tiers(team, "a", "pr", "nightly")
    assert vanished_at_night(team, "--allow-removed-in", "pr") == ["s b", "slow b", "slow c"]


def test_a_tier_that_can_allow_no_removal_is_named(project: Project) -> None:
    two_tiers(project)
    run_tiers(project, "a b", "pr", "nightly")
    run_tiers(project, "a", "pr", "nightly")
    flags = ["--tier", "nightly", "--allow-removed-in"]
    project.gate(*flags, "nightly").expect(2, "is the tier that is judged")
    project.gate(*flags, "rp").expect(1, "vanished", "no run of the tier rp")
