"""What a bundle carries, and how it judges speed. The timings are numbers in files."""

import json
import shutil
import tarfile
from typing import Any

import pytest
from project import GAUNTLET, LISTED, PYTEST, ROOT, Outcome, Project
from serving import Server

# Reports the file `ms`, or `ms.GPU` if there is one, and fails if `broken` names its cell's n.
TIMED = """echo "$(cat side)" >>$TMPDIR/turns
grep -qsx "$GAUNTLET_N" broken && failure='<failure message="wrong"/>'
echo "<testsuite><testcase name='t'>$failure<properties><property name='gauntlet.metric.latency_ms'
  value='$(cat ms.$GAUNTLET_GPU 2>/dev/null || cat ms)'/></properties></testcase>
  </testsuite>" >$1"""


def change(project: Project, base: dict[str, str], head: dict[str, str], **axes: Any) -> None:
    project.matrix(["sh", "timed.sh", "{junit}"], {"axes": {"n": [1], **axes}})
    project.commit({"timed.sh": TIMED, "ms": "10", "side": "base", **base})
    project.gauntlet("run")
    project.git("checkout", "-qb", "pr")
    project.commit({"side": "head", **head})


def bundle(project: Project, *flags: str) -> Outcome:
    outcome = project.gauntlet("bundle", "--out", "../b.tar", *flags).expect(0)
    shutil.rmtree(project.folder.parent / "gauntlet-bundle", ignore_errors=True)
    project.call("tar", "xf", "../b.tar", "-C", "..").expect(0)
    return outcome


def work(project: Project, *flags: str, out: str = "../out/", **variables: str) -> Outcome:
    return project.call("../gauntlet-bundle/run", "--out", out, *flags, **variables)


def gate(project: Project, *flags: str) -> Outcome:
    project.gauntlet("ingest", "../out", *flags).expect(0)
    return project.gauntlet("gate", "--base", "main")


def packed(project: Project) -> set[str]:
    with tarfile.open(project.folder.parent / "b.tar") as archive:
        names = [member.name for member in archive if not member.isdir()]
    return {name.split("/", 2)[2] for name in names if name.startswith("gauntlet-bundle/files/")}


@pytest.mark.parametrize(("ms", "verdict"), [("12", 1), ("10", 0)])
def test_a_slowdown_is_red_through_a_bundle(project: Project, ms: str, verdict: int) -> None:
    change(project, {}, {"ms": ms})
    bundle(project, "--against", "main").expect(0, "with its base")
    (project.folder.parent / "turns").unlink()
    work(project).expect(0, "1 cell: 1 passed")
    assert " ".join(project.read("../turns").split()[:7]) == "head base head head base base head"
    outcome = gate(project).expect(verdict, "latency_ms 10 -> 12 (+20%)" if verdict else "GREEN")
    assert "not judged" not in outcome.out
    assert project.git("worktree", "list").count("\n") == 0


def test_the_timings_of_every_shard_and_pool_count(project: Project) -> None:
    change(project, {}, {"ms.l4": "20"}, gpu=["cpu", "l4", "h100"], n=[1, 2])
    project.gauntlet("run").expect(0)  # which the bundle's results then join
    bundle(project, "--against", "main")
    for shard in ("1/2", "2/2"):
        work(project, "--shard", shard, **project.driver("l4")).expect(0)
    work(project, **project.driver("h100")).expect(0)
    work(project).expect(0)
    gate(project).expect(1, "1 blocking cause", "Regression (2), all with gpu=l4")


def test_a_result_file_takes_another_attempt_and_another_label(project: Project) -> None:
    change(project, {}, {"ms": "20"})
    bundle(project, "--against", "main")
    work(project).expect(0)
    work(project).expect(0)
    work(project, "--resume").expect(0)
    project.gauntlet("ingest", "../out", "--commit", "label").expect(0, "1 file read: 1 passed")
    project.gauntlet("gate", "--base", "main", "--head", "label").expect(1, "10 -> 20")


def gate_again(project: Project) -> Outcome:
    return project.gauntlet("gate", "--base", "main")


@pytest.mark.parametrize("route", ["bundle", "run", "ad hoc"])
def test_a_later_run_keeps_the_comparison(project: Project, route: str) -> None:
    change(project, {"broken": "2"}, {"ms": "20"}, n=[1, 2])
    shutil.rmtree(project.folder / ".gauntlet")
    if route == "bundle":
        bundle(project, "--against", "main")
        work(project).expect(1)
        project.gauntlet("ingest", "../out").expect(0)
    else:
        narrowed = ["--suite", "s"] if route == "ad hoc" else []
        project.gauntlet("run", "--against", "main", *narrowed).expect(1)
    project.gauntlet("run").expect(1)
    outcome = gate_again(project).expect(1, "10 -> 20", "Fails the same way on the base")
    assert "not judged" not in outcome.out and "cannot be noticed" not in outcome.out
    project.commit()
    project.gauntlet("run").expect(1)
    gate_again(project).expect(1, "Speed was not judged", "no baseline")


def test_a_run_without_any_result_keeps_the_comparison(project: Project) -> None:
    change(project, {}, {"ms": "20"}, gpu=["l4"])
    project.gauntlet("run", "--against", "main", **project.driver("l4")).expect(0)
    project.gauntlet("run").expect(0, "1 missing")
    gate_again(project).expect(1, "1 blocking cause", "10 -> 20")


def test_only_a_comparison_within_the_limit_lifts_a_slowdown(project: Project) -> None:
    """On the head, $TIMES gives each process the next of its numbers."""
    script = """turn=$(grep -c head $TMPDIR/turns); out=$1; set -- $TIMES
      [ $(cat side) = head ] && shift $((turn % $#)) || set -- 10; ms=$1; set -- $out\n"""
    change(project, {"timed.sh": script + TIMED.replace("cat ms)", "echo $ms)")}, {})
    for times, verdict, words in [
        ("20", 1, "10 -> 20"),
        ("1 12 12 3 30", 1, "10 -> 20"),
        ("10", 0, "did not bear out 1 slowdown of an earlier one, such as t: latency_ms 10 -> 20"),
        ("15", 1, "10 -> 15"),
    ]:
        project.gauntlet("run", "--against", "main", TIMES=times).expect(0)
        gate_again(project).expect(verdict, words)


def test_a_comparison_counts_only_for_its_own_base(project: Project) -> None:
    change(project, {}, {"ms": "20"})
    project.commit({"ms": "30"})
    for base in ("main", "HEAD~"):
        project.gauntlet("run", "--against", base).expect(0)
    gate_again(project).expect(1, "10 -> 30")
    project.gate().expect(1, "20 -> 30")


def test_a_bundle_says_what_it_did_with_the_base(project: Project) -> None:
    change(project, {}, {}, n=[1, 2])
    bundle(project, "--against", "main")
    work(project).expect(0, "was run in 0 cells, and timed against the head in 2 cells")
    work(project, "--no-base").expect(0, "neither run nor timed")


def test_a_bundle_runs_chosen_tests_and_failed_ones(project: Project) -> None:
    project.matrix(PYTEST)
    test = "def test_{0}():\n  open('ran.seen', 'a').write('{0}'); assert '{0}' not in FAILING\n"
    start = "import os\nFAILING = os.environ.get('FAILING', '')\n"
    project.commit({"test_x.py": start + test.format("a") + test.format("b")})
    bundle(project)
    work(project, "--failed").expect(2, "there are no results in")
    work(project, FAILING="b").expect(1)
    work(project, "--failed").expect(0, "1 flaky")
    work(project, "--failed").expect(0, "Nothing failed")
    work(project, "--failed", "--resume").expect(2, "none of --resume")
    work(project, "--test", "*_a", out="../one/").expect(0, "Cases: 1 passed")
    assert project.read("../gauntlet-bundle/files/ran.seen") == "abba"
    work(project, "--test", "c", out="../none/").expect(2, "no test matches")
    project.gauntlet("ingest", "../one").expect(0)
    project.gauntlet("gate", "--base", "HEAD").expect(1, "only ad hoc runs")
    gate(project).expect(1, "Passed only on retry")


def test_a_folder_without_results_is_named(project: Project) -> None:
    project.write({"../out/notes.txt": ""})
    project.gauntlet("ingest", "../out").expect(2, "../out: the folder has no .xml or .jsonl file")


def test_a_comparison_that_is_killed_is_red_until_it_is_finished(project: Project) -> None:
    stop = '[ -z "$STOP" ] || [ $(cat side) = head ] || { touch $STOP; sleep 60; }\n'
    change(project, {"timed.sh": stop + TIMED}, {})
    bundle(project, "--against", "main")
    run = "STOP=$PWD/stop.seen ../gauntlet-bundle/run --out ../out/"
    project.call("sh", "-c", f"{run} & until [ -e stop.seen ]; do sleep 0.1; done; kill -KILL $!")
    gate(project).expect(1, "Cannot be compared", "did not finish")
    work(project, "--resume").expect(0)
    gate(project).expect(0)


def test_a_pull_requests_token_brings_both_sides_to_a_server(
    project: Project, server: Server
) -> None:
    server.serve_the_project()
    change(project, {}, {"ms": "20"})
    project.variables["GAUNTLET_TOKEN"] = server.token("pr")
    bundle(project, "--against", "main", "--pr", "7")
    work(project).expect(0)
    gate(project).expect(1, "latency_ms 10 -> 20")


def test_the_base_is_run_where_the_store_has_nothing_of_it(project: Project) -> None:
    change(project, {"broken": "2"}, {}, n=[1, 2])
    shutil.rmtree(project.folder / ".gauntlet")
    bundle(project, "--against", "main")
    work(project).expect(1)
    gate(project).expect(0, "Fails the same way on the base")


def test_without_its_base_a_bundle_says_that_speed_is_not_judged(project: Project) -> None:
    change(project, {}, {"ms": "20"})
    bundle(project, "--against", "main")
    work(project, "--no-base").expect(0)
    gate(project).expect(0, "Speed was not judged")
    bundle(project, "--against", "main", "--no-base")
    assert not (project.folder.parent / "gauntlet-bundle/base").exists()


def test_a_base_that_does_not_build_keeps_no_change_from_being_tested(project: Project) -> None:
    project.matrix(["true"], {"build": ["test", "-e", "mended"]})
    project.commit()
    project.commit({"mended": ""})
    bundle(project, "--against", "HEAD~").expect(0, "goes without its base", "the build failed")
    work(project).expect(0)


def test_a_base_without_the_heads_build_outputs_is_not_green(project: Project) -> None:
    change(project, {}, {})
    project.write({"build/timed.sh": TIMED})
    project.matrix(["sh", "build/timed.sh", "{junit}"], files=["build", "ms", "side"])
    project.commit()
    project.commit()
    bundle(project, "--against", "HEAD~").expect(0, "The base lacks build/")
    work(project).expect(2, "`build` command")
    project.gauntlet("ingest", "../out").expect(0)
    project.gate().expect(1, "Cannot be compared")


@pytest.mark.parametrize("base_needs_it", [False, True])
def test_a_base_that_passes_without_the_build_shows_a_lost_test(
    project: Project, base_needs_it: bool
) -> None:
    project.matrix(LISTED, files=["cases", "build"])
    project.write({"build/tool": ""})
    project.commit({"cases": "a:no-tool b" if base_needs_it else "a b"})
    project.git("checkout", "-qb", "pr")
    project.commit({"cases": "a:no-tool" if base_needs_it else "a"})
    bundle(project, "--against", "main").expect(0, "The base lacks build/")
    work(project)
    gate(project).expect(1, "no baseline" if base_needs_it else "vanished")


def test_a_scripts_comment_brings_no_ignored_folder(project: Project) -> None:
    script = "# Or use local/tool.\ntrue # as local/tool does\n[ $# = 0 ] || made/tool\n"
    project.matrix(["sh", "t.sh"])
    project.commit({"t.sh": script, ".gitignore": ".gauntlet\nlocal\nmade\n"})
    for tool in ("local/tool", "made/tool"):
        project.write({tool: ""})
        (project.folder / tool).chmod(0o755)
    bundle(project)
    assert {"local/tool", "made/tool"} & packed(project) == {"made/tool"}


def test_the_base_imports_its_own_code_and_shares_ignored_data(project: Project) -> None:
    test = """import model
def test_a(record_property):
    record_property("gauntlet.metric.latency_ms", model.MS * int(open("data/weights").read()))"""
    top = {"tiers": {"pr": {"timing_rounds": 4}}}
    project.matrix(PYTEST, top, files=["test_a.py", "src", "data"])
    files = {"test_a.py": test, "src/model.py": "MS = 1", ".gitignore": ".gauntlet\ndata\n"}
    project.commit(files | {"data/weights": "3"})
    project.git("checkout", "-qb", "pr")
    project.commit({"src/model.py": "MS = 2"})
    bundle(project, "--against", "main").expect(0, "Both sides get this checkout's data/weights")
    work(project, PYTHONPATH=str(project.folder.parent / "gauntlet-bundle/files/src")).expect(0)
    gate(project).expect(1, "latency_ms 3 -> 6")


def test_a_cmake_build_runs_from_the_bundle_on_both_sides(project: Project) -> None:
    cmake = """cmake_minimum_required(VERSION 3.21)\nproject(p C)\nenable_testing()
      add_library(speed SHARED speed.c)\nadd_executable(t t.c)\ntarget_link_libraries(t speed)
      add_test(NAME t COMMAND t)"""
    main = """#include <stdio.h>\n#include <stdlib.h>\nint ms(void);
      int main() { fprintf(fopen(getenv("REPORT"), "w"), "<testsuite><testcase name='u'>"
        "<properties><property name='gauntlet.metric.latency_ms' value='%d'/></properties>"
        "</testcase></testsuite>", ms()); }"""
    build = {"build": ["sh", "-c", "cmake -S . -B build && cmake --build build"]}
    project.matrix(["ctest", "--test-dir", "build"], build, env={"REPORT": "{out}/u.xml"})
    project.commit({"CMakeLists.txt": cmake, "t.c": main, "speed.c": "int ms() { return 1; }"})
    project.git("checkout", "-qb", "pr")
    project.commit({"speed.c": "int ms() { return 2; }"})
    bundle(project, "--against", "main")
    shutil.rmtree(project.folder / "build")
    work(project).expect(0)
    gate(project).expect(1, "latency_ms 1 -> 2")


def test_ignored_files_are_left_out_and_listed(project: Project) -> None:
    ignored = ".gauntlet\n.env\n*.key\nbuild\ntools-out/\ncache/\n*.so\nmade.txt\nvenv\n"
    script = "#!/bin/sh\ntest ! -e .env -a ! -e cache/big && $PWD/tools-out/check && cat made.txt"
    project.matrix(["./test.sh"], {"build": ["touch", "made.txt"]})
    project.commit({".gitignore": ignored, "test.sh": script})
    secrets = {".env": "T=1", "a b/id.key": "k", "build/.env": "T=1", "cache/big": "0"}
    project.write(secrets | {"build/table": "", "tools-out/check": "", "new.txt": ""})
    project.write({"venv/pyvenv.cfg": ""})
    project.call("chmod", "+x", "test.sh", "tools-out/check").expect(0)
    project.call("ln", "-s", ".env", "settings").expect(0)
    for binary in ("_C.so", "venv/python"):
        shutil.copy("/bin/true", project.folder / binary)
    outcome = bundle(project)
    outcome.expect(0, "name them): .env, a b/id.key, build/.env, cache/, settings, venv/\n")
    tracked = {".gitignore", "gauntlet.yaml", "test.sh", "new.txt"}
    assert packed(project) == tracked | {"_C.so", "build/table", "made.txt", "tools-out/check"}
    work(project).expect(0)


def test_what_files_names_is_kept(project: Project) -> None:
    project.matrix(["true"], files=["data", "id.key", "conf/.env"])
    project.commit({".gitignore": ".env\n*.key\n*.bin\n", "data/README": ""})
    project.write(dict.fromkeys(("data/a.bin", "data/.env", "id.key", "conf/.env", "b.key"), ""))
    bundle(project).expect(0, "name them): data/.env\n", "`files`: conf/.env, data/a.bin, id.key\n")
    assert packed(project) == {"data/README", "data/a.bin", "id.key", "conf/.env"}
    project.matrix(["true"], files=["."])
    bundle(project)
    assert packed(project) == {".gitignore", "gauntlet.yaml", "data/README"}


def test_a_submodules_ignored_files_are_left_out_too(project: Project) -> None:
    project.matrix(["true"])
    project.write({"inner/.gitignore": "token\n", "inner/token": "", "inner/code": ""})
    project.git("-C", "inner", "init", "-q")
    bundle(project).expect(0, "inner/token")
    assert {"inner/code", "inner/token"} & packed(project) == {"inner/code"}


def test_the_comment_repeats_a_failure_in_any_clone(project: Project) -> None:
    change(project, {}, {"broken": "1"})
    head, base = project.git("rev-parse", "pr", "main").split()
    project.git("checkout", "-q", "--detach", "main")
    project.git("merge", "-q", "--no-ff", "-m", f"Merge {head} into {base}", "pr")
    project.gauntlet("run", str(project.folder / "gauntlet.yaml")).expect(1)
    project.gate("--markdown", "../comment.md").expect(1)
    lines = project.read("../comment.md").splitlines()
    assert "repeat: gauntlet run gauntlet.yaml --suite s --set n=1" in lines
    fetch = next(line for line in lines if line.startswith("git fetch"))
    project.git("clone", "-q", "--no-local", "--branch", "main", ".", "../clone")
    script = f"cd ../clone && {fetch} && {GAUNTLET} run gauntlet.yaml --suite s --set n=1"
    project.call("sh", "-c", script).expect(1, "t: wrong")


def test_a_stored_work_order_of_format_2_still_runs(project: Project) -> None:
    shutil.copy(ROOT / "tools/cli/tests/data/work-order-v2.json", project.folder / "plan.json")
    assert json.loads(project.read("plan.json"))["gauntlet_work_order"] == 2
    for side, ms in (("files", "2"), ("base/files", "1")):
        project.write({f"{side}/timed.sh": TIMED, f"{side}/ms": ms, f"{side}/side": side})
    project.gauntlet("work", "plan.json", "--out", "r.jsonl").expect(0)
    project.gauntlet("ingest", "r.jsonl").expect(0)
    project.gauntlet("gate", "--base", "base", "--head", "head").expect(1, "latency_ms 1 -> 2")


def test_with_no_base_at_all_it_says_that_speed_is_not_judged(project: Project) -> None:
    change(project, {}, {"ms": "20"})
    shutil.rmtree(project.folder / ".gauntlet")
    bundle(project, "--against", "main", "--no-base")
    work(project).expect(0)
    gate(project).expect(0, "Speed was not judged (1 timing)")


def test_a_base_that_does_not_build_hides_no_slowdown(project: Project) -> None:
    project.matrix(["sh", "timed.sh", "{junit}"], {"build": ["test", "-e", "mended"]})
    project.commit({"timed.sh": TIMED, "ms": "10", "side": "base"})
    project.git("checkout", "-qb", "pr")
    project.commit({"mended": "", "ms": "20"})
    bundle(project, "--against", "main").expect(0, "--no-base")
    work(project).expect(2, "1 cell: 1 passed", "the build failed")
    gate(project).expect(1, "Cannot be compared", "the build failed")
    project.gauntlet("run").expect(0)
    gate_again(project).expect(1, "Cannot be compared", "the build failed")


def test_the_base_gets_no_file_that_was_made_after_the_change(project: Project) -> None:
    script = TIMED.replace("cat ms)", "cat made/ms)")
    project.matrix(["sh", "timed.sh", "{junit}"], files=["timed.sh", "side", "made"])
    files = {"timed.sh": "test -e made/ms || exit\n" + script, ".gitignore": ".gauntlet\nmade\n"}
    project.commit(files | {"ms": "10", "side": "base"})
    project.git("checkout", "-qb", "pr")
    project.commit({"ms": "20"})
    project.call("sh", "-c", "sleep 0.02; mkdir made; cp ms made").expect(0)
    bundle(project, "--against", "main").expect(0, "The base lacks made/ms")
    work(project).expect(2, "`build` command")
    gate(project).expect(1, "Cannot be compared")


def test_a_link_out_of_the_repository_is_packed_only_if_it_is_named(project: Project) -> None:
    project.matrix(["true"])
    project.write({"../elsewhere/key": "k", "code": ""})
    links = {"file": "../elsewhere/key", "folder": "../elsewhere", "inside": "code"}
    for name, target in links.items():
        (project.folder / name).symlink_to(target)
    project.commit()
    bundle(project).expect(0, "out of the repository (`files` can name them): file, folder/\n")
    assert packed(project) == {".gitignore", "gauntlet.yaml", "code", "inside"}
    project.matrix(["true"], files=[".", "folder"])
    bundle(project).expect(0, "name them): file\n")
    assert "folder/key" in packed(project)
