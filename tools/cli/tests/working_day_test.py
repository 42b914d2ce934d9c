"""Running again, looking at what failed, shards, artifacts, and comparisons with a base."""

import json
import re
import shlex
import subprocess
import urllib.request
from pathlib import Path

import pytest
from project import GAUNTLET, PYTEST, PYTHON, WITH_PLUGINS, Project

COUNTED = """import os
def ran(name):
    with open("ran.seen", "a") as file: file.write(name)
def test_a(): ran("a")
def test_b():
    ran("b")
    print("on the way")
    assert not os.environ.get("FAULT"), os.environ["FAULT"]
"""


@pytest.fixture
def changed(project: Project) -> Project:
    """At a commit whose parent has passed."""
    top = {"infrastructure": ["NFS * timed out"]}
    project.matrix(PYTEST, top, owner="kernels")
    project.commit({"test_a.py": COUNTED})
    project.gauntlet("run").expect(0)
    project.commit({"ran.seen": ""})
    return project


def test_running_the_tier_again_makes_a_failure_a_flake(changed: Project) -> None:
    changed.gauntlet("run", FAULT="race").expect(1, "owner: kernels")
    changed.gauntlet("run").expect(0, "1 passed, 1 flaky")
    changed.gate().expect(1, "no known flake", "race", "owner: kernels")
    changed.gauntlet("log").expect(0, "test_a::test_b: failed", "on the way", "owner kernels")
    changed.commit()
    changed.gauntlet("run", FAULT="race").expect(1)
    changed.gauntlet("run", "--failed").expect(0)
    changed.gate().expect(0, "Known flake")


def test_log_takes_the_patterns_that_run_takes(changed: Project) -> None:
    for pattern in ("test_a.py::test_b", "test_a::test_b"):
        changed.gauntlet("run", "--test", pattern, FAULT="race").expect(1, "Cases: 1 failed")
        changed.gauntlet("log", "--test", pattern).expect(0, "test_a::test_b: failed")


def test_the_repeat_command_keeps_what_narrowed_the_run(changed: Project) -> None:
    outcome = changed.gauntlet("run", "--test", "*::test_b", "--arg=-q", FAULT="race").expect(1)
    repeat = shlex.split(outcome.out.partition("repeat: ")[2].splitlines()[0])
    assert "--arg=-q" in repeat
    changed.gauntlet(*repeat[1:], FAULT="race").expect(1, "Cases: 1 failed.")


def test_an_ad_hoc_failure_counts_unless_it_changed_the_command(changed: Project) -> None:
    changed.gauntlet("run").expect(0)
    changed.gauntlet("run", "--arg=-q", FAULT="race").expect(1)
    changed.gate().expect(0)
    changed.gauntlet("run", "--test", "test_b", FAULT="race").expect(1, "Cases: 1 failed")
    changed.gate().expect(1, "no known flake")
    changed.gauntlet("run", "--test", "test_c").expect(2, "no test matches")


def test_failed_runs_only_the_failures_within_the_same_run(changed: Project) -> None:
    changed.commit()
    changed.gauntlet("run", "--failed").expect(2, "has no run of")
    first = json.loads(changed.gauntlet("run", "--json", FAULT="race").out)
    second = json.loads(changed.gauntlet("run", "--failed", "--json").expect(0).out)
    assert changed.read("ran.seen") == "abb"
    assert second["run"] == first["run"]
    assert second["results"][0]["counts"] == {"passed": 1, "flaky": 1}
    changed.gauntlet("log").expect(0, "failed (attempt 1 of 2)", "passed (attempt 2 of 2)")


def test_failed_after_an_edit_is_ad_hoc(changed: Project) -> None:
    changed.gauntlet("run", FAULT="race").expect(1)
    changed.write({"test_a.py": COUNTED + "# mended\n"})
    changed.gauntlet("run", "--failed").expect(0, "this run is ad hoc", "Cases: 1 passed")
    changed.gate().expect(1, "New failure")


@pytest.mark.parametrize("fault", ["CUDA error: uncorrectable ECC error", "nfs mount timed out"])
def test_an_infrastructure_fault_is_held_against_the_runner(changed: Project, fault: str) -> None:
    changed.gauntlet("bundle", "--out", "../b.tar").expect(0)
    changed.call("tar", "xf", "../b.tar", "-C", "..").expect(0)
    changed.call("../gauntlet-bundle/run", "--out", "../1.jsonl", FAULT=fault).expect(1)
    assert changed.read("../gauntlet-bundle/files/ran.seen") == "abbb"
    changed.gauntlet("ingest", "../1.jsonl").expect(0)
    changed.gate().expect(1, "Infrastructure fault, and no rerun has passed")
    changed.call("../gauntlet-bundle/run", "--out", "../2.jsonl").expect(0)
    changed.gauntlet("ingest", "../2.jsonl").expect(0)
    changed.gate().expect(0, "infrastructure fault on ")


def test_an_illegal_access_is_the_commits(changed: Project) -> None:
    changed.gauntlet("run", FAULT="CUDA error: an illegal memory access").expect(1)
    assert changed.read("ran.seen") == "ab"


def test_a_crash_that_a_retry_passes_loses_no_test(project: Project) -> None:
    crash = "[ -e a.seen ] || { touch a.seen; kill -SEGV $$; }"
    report = "echo '<testsuite><testcase name=\"t\"/></testsuite>' >{junit}"
    project.matrix(["sh", "-c", f"{report}; {crash}"], retries=1)
    project.compare({}, {})
    lost = re.findall(r"(?m)^gauntlet_lost_cells.* (\d+)$", project.gauntlet("metrics").out)
    assert lost == ["0"]


TIMED = """import os, pytest, time
@pytest.mark.parametrize("i", range(7))
def test_a(i):
    time.sleep(0.6 * (i == 3))
    with open("ran.seen", "a") as file: file.write(f"{os.environ['SHARD'][-1]}{i} ")
"""


def test_shards_split_the_tests_by_their_stored_durations(project: Project) -> None:
    project.matrix(PYTEST, shards=2, env={"SHARD": "{out}/{shard_number}"})
    shards = []
    for _ in range(2):
        project.commit({"test_a.py": TIMED, "ran.seen": ""})
        project.gauntlet("run").expect(0, "Cases: 7 passed")
        shards.append("".join(sorted(word[0] for word in project.read("ran.seen").split())))
    assert shards == ["1111222", "1222222"]


def test_a_suite_that_splits_itself_is_left_to_it(project: Project) -> None:
    project.write({"test_a.py": "def test_part1(): pass\ndef test_part2(): pass\n"})
    project.matrix([*PYTEST, "-k", "part{shard_number}"], shards=2)
    project.gauntlet("run").expect(0, "Cases: 2 passed")


def test_shards_that_list_different_tests_are_not_green(project: Project) -> None:
    project.matrix(PYTEST, shards=2)
    source = (
        "import os, pytest\n@pytest.mark.parametrize('x', [1, os.getpid()])\ndef test_a(x): 0\n"
    )
    project.compare({"test_a.py": source}, {}).expect(1, "its shards listed different tests")


LEAVES_FILES = """echo PNG >{out}/diff.png; echo '{"traceEvents": [' >{out}/trace.json
echo '<coverage/>' >{out}/coverage.xml; echo '<script>' >{out}/page.html; echo fresh >new.log
truncate -s 65M {out}/huge.png; ln -s /etc/hostname {out}/link.png
echo '<testsuite><testcase name="t"/></testsuite>' >{junit}"""


def test_artifacts_are_kept_linked_and_pruned(project: Project) -> None:
    project.matrix(["sh", "-c", LEAVES_FILES], artifacts=["*.png", "{out}/*.html", "*.log"])
    project.commit({"old.log": "stale"})
    project.call("sleep", "0.1")
    project.gauntlet("run").expect(0, "1 passed")
    log = project.gauntlet("log", "--suite", "s").expect(0, "trace.json in {out} is no report")
    log.expect(0, "1 artifact not kept, such as huge.png: a job may keep 64 MiB")
    kept = {Path(path).name: project.read(path) for path in re.findall("artifact: (.*)", log.out)}
    assert kept == {"diff.png": "PNG\n", "page.html": "<script>\n", "new.log": "fresh\n"}

    serve = [str(GAUNTLET), "serve", "--port", "0"]
    with subprocess.Popen(serve, cwd=project.folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().split()[-1]
            links = json.load(urllib.request.urlopen(f"{address}api/cell-1-0"))["artifacts"]
            answers = {one["name"]: urllib.request.urlopen(address + one["href"]) for one in links}
            assert {name: answer.read().decode() for name, answer in answers.items()} == kept
            assert answers["page.html"].headers.get_content_type() == "application/octet-stream"
        finally:
            server.terminate()
    project.gauntlet("report", "--out", "site").expect(0)
    assert {link["name"]: project.read(f"site/{link['href']}") for link in links} == kept
    assert not list(project.folder.glob("site/gauntlet-artifacts/*/*.html"))

    project.gauntlet("prune", "--older-than", "1d").expect(0)
    assert len(list(project.folder.glob(".gauntlet/results.artifacts/*"))) == 3
    project.gauntlet("prune", "--older-than", "1ms").expect(0)
    assert not list(project.folder.glob(".gauntlet/results.artifacts/*"))


def test_pytest_benchmark_gives_the_test_a_gated_metric(project: Project) -> None:
    flags = ["--benchmark-max-time=0.02", "--benchmark-json={out}/b.json"]
    project.matrix(PYTEST + flags, {"tiers": {"pr": {"timing_rounds": 4}}}, env=WITH_PLUGINS)
    # The timer is made up, so that the test does not depend on this machine's speed.
    source = """import itertools, pytest
@pytest.mark.benchmark(timer=(tick * {} for tick in itertools.count(1)).__next__)
def test_k(benchmark): benchmark.pedantic(int, rounds=5)
"""
    project.commit({"test_a.py": source.format(0.001)})
    project.commit({"test_a.py": source.format(0.02)})
    assert list(project.cases("--against", "HEAD~")) == ["test_a::test_k"]
    project.gate().expect(1, "latency_ms 1 -> 20")


ADD = "def add(a, b): return a {} b\n"
FINDER = """import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "mine" else None
sys.meta_path.append(Finder)
"""


def install(project: Project, files: dict[str, str]) -> None:
    """Makes an environment inside the checkout, with pytest and these files in site-packages."""
    project.call(PYTHON, "-m", "venv", "--without-pip", "build/env").expect(0)
    (packages,) = project.folder.glob("build/env/lib/*/site-packages")
    where = "import pytest; print(pytest.__path__[0] + '/..')"
    files = files | {"pytest.pth": project.call(PYTHON, "-c", where).out}
    project.write({f"{packages}/{name}": text for name, text in files.items()})
    project.matrix([str(project.folder / "build/env/bin/python"), *PYTEST[1:]])
    project.write({"tests/test_a.py": "import mine\ndef test_add(): assert mine.add(1, 1) == 2\n"})


@pytest.mark.parametrize("style", ["path", "finder"])
def test_the_base_imports_its_own_code_after_an_editable_install(
    project: Project, style: str
) -> None:
    source = project.folder / "src"
    by_finder = {"f.pth": "import finder", "finder.py": FINDER.format(f"{source}/mine.py")}
    install(project, {"mine.pth": str(source)} if style == "path" else by_finder)
    good = project.commit({"src/mine.py": ADD.format("+")})
    bad = project.commit({"src/mine.py": ADD.format("-")})
    project.gauntlet("run", "--against", good).expect(1)
    project.gate().expect(1, "New failure")
    project.gauntlet("bisect", "--good", good).expect(0, bad)


@pytest.mark.parametrize("style", ["copied", "built in place"])
def test_a_base_that_needs_the_heads_files_is_refused(project: Project, style: str) -> None:
    origin = json.dumps({"url": project.folder.as_uri(), "dir_info": {}})
    copied = {
        "mine.py": ADD.format("-"),
        "mine-1.dist-info/direct_url.json": origin,
        "mine-1.dist-info/RECORD": "mine.py,,\n",
    }
    install(project, copied if style == "copied" else {"mine.pth": f"{project.folder}/build"})
    project.commit({"build/mine.py": ADD.format("-")})
    project.commit()
    project.gauntlet("run", "--against", "HEAD~").expect(2, "mine.py", "a `build` command")
    project.gate().expect(1, "Cannot be compared")


def test_worktrees_have_their_submodules(project: Project, tmp_path: Path) -> None:
    library = Project(tmp_path / "library")
    library.commit({"value": "1"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.folder), "lib")
    project.matrix(["grep", "-q", "1", "lib/value"])
    good = project.commit()
    project.commit()
    project.write({"lib/value": "2"})
    project.git("-C", "lib", "commit", "-qam", "two")
    bad = project.commit()
    project.commit()
    project.gauntlet("bisect", "--good", good).expect(0, f"The first bad commit is\n  {bad}")
    assert len(project.git("worktree", "list").splitlines()) == 1
