"""`run --on slurm` on clusters that are set up, and that misbehave, as real sites do.

The daemons are real, and the GPU driver is a stand-in. What takes slurmdbd, such as a QOS's limits
or a second cluster, is played by a script in front of the real command.
"""

import json
import os
import re
import subprocess
from collections import Counter
from typing import Any

import pytest
import yaml
from project import GAUNTLET, PYTEST, ROOT, Outcome, Project

IN_CLUSTER = ROOT / "tools/cli/tests/in_cluster.sh"
RUN = "gauntlet run --on slurm"
ONE_L4 = "n1 gpu:l4:1 l4"
# As many sites have it: the GPUs are outside the default partition, under the driver's names.
NODES = """
c1 - - RealMemory=8000
g1 gpu:nvidia_h100_80gb_hbm3:2 h100,h100 RealMemory=8000
g2 gpu:A100-SXM4-80GB:1 a100-80gb RealMemory=8000
"""
SITE = """
PartitionName=short Nodes=c1 Default=YES DefaultTime=1 MaxTime=30
PartitionName=accel Nodes=g1,g2 DefaultTime=1 MaxTime=4:00:00
MaxArraySize=4
"""
# Each cell leaves a line in cells.seen.
SUITE = """#!/bin/bash
echo $GAUNTLET_GPU $GAUNTLET_N $SLURMD_NODENAME $GAUNTLET_EVIDENCE >>cells.seen
"""


@pytest.fixture(autouse=True)
def _namespaces() -> None:
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]).returncode:
        assert not os.environ.get("GAUNTLET_REQUIRE_TOOLS")
        pytest.skip("needs root for namespaces")


def program(project: Project, name: str, text: str) -> None:
    project.write({name: text})
    (project.folder / name).chmod(0o755)


def suite(
    project: Project, axes: dict[str, Any], script: str = "", top: Any = None, **keys: Any
) -> None:
    program(project, "test.sh", SUITE + script)
    project.matrix(["./test.sh"], {"axes": axes, **(top or {})}, **keys)


def before(project: Project, command: str, script: str) -> None:
    """Runs `script` first whenever that command of Slurm's is called."""
    program(project, f"../bin/{command}", f'#!/bin/bash\n{script}\nexec /usr/bin/{command} "$@"\n')


def on_cluster(project: Project, script: str, nodes: str = ONE_L4, site: str = "") -> Outcome:
    tools = project.folder.parent / "bin"
    tools.mkdir(exist_ok=True)
    if not (tools / "gauntlet").exists():
        (tools / "gauntlet").symlink_to(GAUNTLET)
    project.write({"../scenario.sh": f"export PATH={tools}:$PATH\n{script}"})
    if "PartitionName" not in site:
        site += "\nPartitionName=all Nodes=ALL Default=YES"
    command = ["timeout", "-s", "KILL", "240", str(IN_CLUSTER), "../scenario.sh"]
    return project.call(*command, NODES=nodes, SITE=site, **project.driver(""))


def seen(project: Project) -> list[str]:
    return sorted(project.read("cells.seen").splitlines())


def numbers(count: int) -> list[int]:
    return list(range(1, count + 1))


def test_our_own_matrix_runs_through_and_passes_the_gate(project: Project) -> None:
    """With a stand-in for each suite's program, and all else as in the file."""
    matrix = yaml.load((ROOT / "matrix/gauntlet.yaml").read_text(), yaml.BaseLoader)
    for keys in matrix["suites"].values():
        for own in ("bazel", "models", "require"):
            keys.pop(own, None)
        keys["run"] = ["./test.sh", "{junit}"]
    report = """case $GAUNTLET_GPU in titan-xp | v100)
      refused='<properties><property name="gauntlet.refused" value="too old"/></properties>'; esac
      echo "<testsuite><testcase name='t'>$refused</testcase></testsuite>" >$1"""
    program(project, "test.sh", SUITE + report)
    project.commit({"gauntlet.yaml": json.dumps(matrix)})
    project.commit()
    run = f"{RUN} --tier nightly --task-time 1h --json"
    outcome = on_cluster(project, run, NODES, SITE).expect(0, "gpu:A100-SXM4-80GB:1 in accel")
    cells = json.loads(outcome.out)["results"]
    assert {cell["suite"] for cell in cells} == set(matrix["suites"])
    for cell in cells:
        absent_gpu = matrix["suites"][cell["suite"]].get("absent_gpu", "missing")
        absent = {"missing": "none", "compile": "compiled", "interpret": "interpreted"}[absent_gpu]
        is_there = cell["cell"].get("gpu", "cpu") in ("cpu", "h100", "a100-80gb")
        assert cell["evidence"] == ("ran" if is_there else absent), cell
    assert len(seen(project)) == sum(cell["evidence"] != "none" for cell in cells)
    project.gate("--tier", "nightly").expect(0)


def test_gpus_are_found_in_any_partition_under_any_name(project: Project) -> None:
    # The rule is the one that fits a site whose types are the models' names.
    rules = {"slurm": [{"when": "gpu != cpu", "args": ["--gres=gpu:{gpu}:1"]}]}
    suite(project, {"gpu": ["cpu", "h100", "a100-80gb", "a100"]}, top=rules, absent_gpu="compile")
    on_cluster(project, RUN, NODES, SITE).expect(0, "no node of the cluster offers a100; sinfo")
    assert seen(project) == ["a100 c1 compiled", "a100-80gb g2 ran", "cpu c1 ran", "h100 g1 ran"]


def test_gpus_without_a_type_are_known_by_features_or_by_trying(project: Project) -> None:
    suite(project, {"gpu": ["h100", "l4", "a100", "t4"], "n": [1, 2]}, absent_gpu="interpret")
    nodes = "n1 gpu:1 h100\nn2 gpu:1 l4\nn3 gpu:1 a100 Features=ib,A100"
    on_cluster(project, RUN, nodes).expect(0, "8 passed (6 ran, 2 interpreted)")
    ran = {(line.split()[0], line.split()[2]) for line in seen(project) if line.endswith(" ran")}
    assert ran == {("h100", "n1"), ("l4", "n2"), ("a100", "n3")} and len(seen(project)) == 8


def test_a_run_that_could_not_do_its_work_fails(project: Project) -> None:
    suite(project, {"gpu": ["l4", "b200"]})
    on_cluster(project, RUN).expect(3, "must_run: no node of the cluster offers b200; sinfo shows")
    suite(project, {"gpu": ["l4", "b200"]}, top={"tiers": {"pr": {"must_run": "gpu == l4"}}})
    script = f"{RUN} && {RUN} --set gpu=b200"
    on_cluster(project, script).expect(3, "1 passed, 1 missing", "nothing ran")


def test_it_says_which_cells_the_submitting_machine_cannot_time(project: Project) -> None:
    metric = "<properties><property name='gauntlet.metric.latency_ms' value='1'/></properties>"
    project.write({"r.xml": f"<testsuite><testcase name='t'>{metric}</testcase></testsuite>"})
    project.matrix(["cp", "r.xml", "{junit}"], {"axes": {"gpu": ["cpu", "l4"]}})
    project.commit()
    project.commit()
    outcome = on_cluster(project, f"{RUN} --against HEAD~")
    outcome.expect(0, "the head in 1 cell", "not be judged in 1 cell", "such as s gpu=l4")
    project.gate().expect(0, "Speed was not judged (1 timing)")


def test_gpus_that_are_down_or_other_peoples_are_absent_unless_they_must_run(
    project: Project,
) -> None:
    site = "PartitionName=all Nodes=n1,n2 Default=YES\nPartitionName=theirs Nodes=n3"
    nodes = "n1 - -\nn2 gpu:l4:1 l4\nn3 gpu:h100:1 h100"
    before(project, "sbatch", "[[ $* != *=theirs* ]] || { echo Invalid account; exit 1; }")
    tiers = {"easy": {"must_run": "gpu == cpu"}, "hard": {"must_run": "gpu == h100"}}
    suite(project, {"gpu": ["cpu", "l4", "h100"]}, top={"tiers": tiers}, absent_gpu="compile")
    script = f"scontrol update node=n2 state=drain reason=x; {RUN} && {RUN} --tier hard"
    outcome = on_cluster(project, script, nodes, site)
    outcome.expect(3, "3 passed (1 ran, 2 compiled)", "down or drained", "2 passed, 1 missing")


def test_a_node_whose_gpu_is_gone_is_avoided(project: Project) -> None:
    suite(project, {"gpu": ["l4"]}, absent_gpu="compile")
    on_cluster(project, RUN, "n1 gpu:l4:1 -\nn2 gpu:l4:1 l4 Weight=9").expect(0, "(1 ran)")
    on_cluster(project, RUN, "n1 gpu:l4:1 -").expect(0, "no l4 on n1", "1 compiled")
    assert seen(project) == ["l4 n1 compiled", "l4 n2 ran"]
    suite(project, {"gpu": ["l4"]})
    on_cluster(project, RUN, "n1 gpu:l4:1 -").expect(3, "no l4 on n1")


def test_tasks_ask_for_time_memory_and_cpus(project: Project) -> None:
    record = 'squeue -h -j $SLURM_JOB_ID -o "$GAUNTLET_GPU $GAUNTLET_N %l %C %m" >>asked.seen'
    rules = [{"when": "n == 2", "args": ["-t", "7", "--mem-per-cpu=100M", "-c3"]}]
    suite(project, {"gpu": ["cpu", "h100"], "n": [1, 2]}, record, {"slurm": rules})
    on_cluster(project, RUN, NODES, SITE).expect(0)
    # An hour for a hang, twice a guess of a minute, and a minute to start, if allowed.
    expected = ["cpu 1 30:00 2 3600M", "cpu 2 7:00 3 100M"]
    expected += ["h100 1 1:03:00 2 3600M", "h100 2 7:00 3 100M"]
    assert sorted(project.read("asked.seen").splitlines()) == expected
    suite(project, {"gpu": ["cpu"], "n": [3]}, record, cpus="{n}", memory="1G", timeout="90s")
    on_cluster(project, RUN, NODES, SITE).expect(0)
    assert re.search(r"cpu 3 [35]:00 3 1G\n$", project.read("asked.seen"))


def test_tasks_that_are_cut_short_go_on_for_as_long_as_they_give_results(project: Project) -> None:
    once_per_task = "mkdir $SLURM_JOB_ID.seen || { scancel $SLURM_JOB_ID; sleep 60; }"
    suite(project, {"n": numbers(5)}, once_per_task)
    on_cluster(project, RUN).expect(0, "5 cells: 5 passed")
    assert len(seen(project)) == 5 + 4


def test_a_cell_that_ends_every_task_takes_no_other_with_it(project: Project) -> None:
    kill_worker = "[ $GAUNTLET_N != 1 ] || { kill -KILL $SLURM_TASK_PID; sleep 60; }"
    suite(project, {"n": numbers(3)}, kill_worker)
    on_cluster(project, RUN).expect(3, "2 passed, 1 missing", "lost 3 times, last as FAILED")


def test_a_test_that_slurm_ends_is_not_blamed(project: Project) -> None:
    # The test hears of it first, as under ProctrackType=linuxproc.
    suite(project, {"n": [1]}, "[ -e pid.seen ] || { echo $$ >pid.seen; exec sleep 60; }")
    end = "await '[ -s pid.seen ]'; kill $(cat pid.seen); sleep 0.1; scancel 1"
    on_cluster(project, f"({end}) & {RUN}").expect(0, "1 cell: 1 passed")


def test_a_preempted_task_repeats_no_finished_cell(project: Project) -> None:
    site = """PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2 PreemptMode=off"""
    third_waits = "[ $(wc -l <cells.seen) != 3 ] || sleep 60"
    suite(project, {"gpu": ["l4"], "n": numbers(4)}, third_waits)
    urgent = """await '[ $(cat cells.seen | wc -l) = 3 ]' 2>/dev/null
      sbatch -p high --gres=gpu:1 -o /dev/null --wrap true"""
    on_cluster(project, f"({urgent}) & {RUN}", site=site).expect(0, "4 cells: 4 passed")
    assert sorted(Counter(seen(project)).values()) == [1, 1, 1, 2]


SUSPEND = """(await '[ -e ready.seen ]'; scontrol suspend 1; sleep {}; scontrol resume 1
touch resumed.seen) &
"""


def test_a_suspended_test_does_not_time_out(project: Project) -> None:
    waits = "touch ready.seen; until [ -e resumed.seen ]; do sleep 0.1; done"
    suite(project, {"n": [1]}, waits, timeout="6s")
    on_cluster(project, SUSPEND.format(9) + RUN).expect(0, "1 cell: 1 passed")
    assert len(seen(project)) == 1


def test_nor_do_test_timeout_and_the_tests_own_clock_blame_it(project: Project) -> None:
    test = """import os, time
def test_a():
    start = time.time()
    open("ready.seen", "a").write("x")
    while not os.path.exists("resumed.seen"): time.sleep(0.1)
    open("finished.seen", "a").write("x")
    assert time.time() - start < 6
"""
    project.write({"test_a.py": test})
    project.matrix(PYTEST, test_timeout="6s")
    on_cluster(project, SUSPEND.format(9) + RUN).expect(0, "1 passed", "while Slurm suspended it")
    assert project.read("finished.seen") == "xx"


@pytest.mark.parametrize(
    "variables",
    [
        "SQUEUE_PARTITION=no SQUEUE_STATES=PD SQUEUE_USERS=nobody SINFO_PARTITION=no",
        "SBATCH_WAIT=1 SBATCH_GRES=gpu:t4:1",
    ],
)
def test_the_users_variables_hide_no_task(project: Project, variables: str) -> None:
    suite(project, {"gpu": ["l4"]}, "sleep 2")
    outcome = on_cluster(project, f"{variables} {RUN}")
    assert outcome.expect(0, "(1 ran)").err.count("submitted") == 1 and len(seen(project)) == 1


def test_tasks_on_another_cluster_are_followed_and_cancelled_there(project: Project) -> None:
    suite(project, {"gpu": ["l4"]}, "sleep 600", {"slurm": [{"args": ["-M", "far"]}]})
    for command in ("sbatch", "squeue", "scancel", "sinfo"):
        before(project, command, '[ "$1" = --clusters=far ] || exit 0; shift; echo "CLUSTER: far"')
    script = f"""{RUN} & await '[ -e cells.seen ]'; sleep 1; kill -INT $!; wait $!; echo exit $?
      await '[ -z "$(/usr/bin/squeue -h)" ]'"""
    assert on_cluster(project, script).expect(0, "exit 130").err.count("submitted") == 1


@pytest.mark.parametrize("site", ["MaxArraySize=3", "MaxArraySize=0", "MaxJobCount=7\nMinJobAge=2"])
def test_limits_on_arrays_and_jobs_are_kept(project: Project, site: str) -> None:
    suite(project, {"n": numbers(8 if "Count" in site else 5)})
    on_cluster(project, f"{RUN} --task-time 1s", "n1 - - CPUs=16", site).expect(0)
    assert set(Counter(seen(project)).values()) == {1}


def test_a_qos_limits_submitted_jobs_and_their_time(project: Project) -> None:
    qos = """refuse() {
      echo "sbatch: error: $1"; echo "sbatch: error: Batch job submission failed: Job violates \
accounting/QOS policy (job submit limit, user's size and/or time limits)"; exit 1; }
    [[ $* =~ --time=([0-9]+) ]] && ((BASH_REMATCH[1] > 45)) && refuse QOSMaxWallDurationPerJobLimit
    [[ $* =~ --array=0-([0-9]+) ]] && ((BASH_REMATCH[1] + 1 + $(squeue -h -r | wc -l) > 3)) &&
      refuse QOSMaxSubmitJobPerUserLimit"""
    before(project, "sbatch", qos)
    suite(project, {"n": numbers(7)})
    on_cluster(project, f"{RUN} --task-time 1s", "n1 - - CPUs=8").expect(0, "7 cells: 7 passed")
    assert len(seen(project)) == 7


def test_a_passing_error_of_sbatch_loses_and_repeats_nothing(project: Project) -> None:
    # The first call fails, and the second is accepted but its answer is lost.
    flaky = """timed_out='sbatch: error: Socket timed out on send/recv operation'
    mkdir 1.seen 2>/dev/null && echo $timed_out && exit 1
    mkdir 2.seen 2>/dev/null && /usr/bin/sbatch "$@" >/dev/null && echo $timed_out && exit 1"""
    before(project, "sbatch", flaky)
    suite(project, {"n": numbers(2)}, "sleep 1")
    on_cluster(project, RUN, "n1 - -").expect(0, "2 cells: 2 passed")
    assert len(seen(project)) == 2


def test_a_refused_partition_gives_way_and_a_refused_cell_stops_no_other(project: Project) -> None:
    site = "PartitionName=closed Nodes=ALL Default=YES State=DRAIN\nPartitionName=private Nodes=ALL"
    site += "\nPartitionName=open Nodes=n1"
    before(project, "sbatch", "[[ $* != *=private* ]] || { echo Invalid account; exit 1; }")
    rules = {"slurm": [{"when": "n == 2", "args": ["--no-such-flag"]}]}
    suite(project, {"n": numbers(2)}, top=rules)
    outcome = on_cluster(project, RUN, "n1 - -\nn2 - -", site)
    outcome.expect(3, "1 passed, 1 missing", "--partition=open", "--no-such-flag")


@pytest.mark.parametrize(
    "arguments",
    [["--gres-flags=disable-binding"], ["--gres=gpu:1"], ["--gpus-per-node", "l4:1"], ["-G1"]],
)
def test_other_resource_flags_leave_the_gpu_request(project: Project, arguments: list[str]) -> None:
    suite(project, {"gpu": ["l4"]}, top={"slurm": [{"args": arguments}]})
    on_cluster(project, RUN, "n1 gpu:h100:1 h100\nn2 gpu:l4:1 l4").expect(0, "(1 ran)")
    assert seen(project) == ["l4 n2 ran"]


def test_a_task_without_gpus_sees_none(project: Project) -> None:
    suite(project, {"n": [1]}, '[ "${CUDA_VISIBLE_DEVICES-unset}" = "" ]')
    on_cluster(project, f"CUDA_VISIBLE_DEVICES=0 {RUN}").expect(0, "1 passed")


@pytest.mark.parametrize(
    ("argument", "flags", "words"),
    [("--time=300", "", "will never start"), ("--hold", "--queue-timeout 2s", "JobHeldUser")],
)
def test_tasks_that_will_not_start_end_the_run(
    project: Project, argument: str, flags: str, words: str
) -> None:
    suite(project, {"n": [1]}, top={"slurm": [{"args": [argument]}]})
    script = f"{RUN} {flags}; echo exit $?; await '[ -z \"$(squeue -h)\" ]'"
    on_cluster(project, script, NODES, SITE).expect(0, "exit 3", words)


def test_without_sinfo_the_models_names_are_asked_for_and_the_time_limit_is_found(
    project: Project,
) -> None:
    before(project, "sinfo", "echo denied; exit 1")
    suite(project, {"gpu": ["l4", "t4"]}, absent_gpu="compile")
    outcome = on_cluster(project, RUN, site="PartitionName=p Nodes=ALL Default=YES MaxTime=45")
    outcome.expect(0, "sinfo failed: denied", "2 passed (1 ran, 1 compiled)")


def test_results_that_show_late_or_in_pieces_are_waited_for(project: Project) -> None:
    # The task's file shows zeros in place of its first result until well after the task has ended.
    hide = """file=$(ls .gauntlet/slurm/*/results/*.jsonl); kill -STOP $run; touch go.seen
      await '[ -z "$(squeue -h)" ]'; cp $file whole.seen; sed -i '2s/./\\x00/g' $file
      kill -CONT $run; sleep 4; cp whole.seen $file"""
    suite(project, {"n": numbers(2)}, "until [ -e go.seen ]; do sleep 0.1; done")
    script = f"{RUN} & run=$!; await '[ -e cells.seen ]'; {hide}; wait $run"
    outcome = on_cluster(project, script).expect(0, "2 cells: 2 passed")
    assert outcome.err.count("submitted") == 1 and len(seen(project)) == 2


def test_the_tasks_folder_is_apart_from_the_store(project: Project) -> None:
    # Only the submitting side sees /mnt, as with a login node's own disk.
    suite(project, {"n": [1]})
    local = f"unshare --mount sh -c 'mount -t tmpfs none /mnt && {RUN} --store /mnt/r.db %s'"
    on_cluster(project, local % "").expect(0, "1 passed")
    on_cluster(project, local % "--task-folder ../tasks").expect(0, "1 passed")
    on_cluster(project, local % "--task-folder /mnt/t").expect(3, "give --task-folder")


def test_parts_of_a_run_leave_one_anothers_tasks_alone(project: Project) -> None:
    suite(
        project,
        {"n": numbers(2)},
        "mkdir first.seen && until [ -e go.seen ]; do sleep 0.1; done; true",
    )
    script = f"""{RUN} --shard 1/2 & await '[ -d first.seen ]'
      {RUN} --shard 2/2; touch go.seen; wait $!"""
    on_cluster(project, script, "n1 - -").expect(0, "2 cells: 2 passed")
    assert len(seen(project)) == 2


def test_cells_get_as_many_gpus_as_they_ask_for(project: Project) -> None:
    count = "[ $(echo $CUDA_VISIBLE_DEVICES | grep -o GPU- | wc -l) = $GAUNTLET_N ]"
    suite(project, {"gpu": ["h100"], "n": [1, 2, 4]}, count, gpus="{n}")
    outcome = on_cluster(project, RUN, NODES, SITE)
    outcome.expect(3, "2 passed, 1 missing (2 ran)", "no node of the cluster offers 4 h100")


@pytest.mark.parametrize("features", [("", ""), ("Features=driver535", "Features=driver_580")])
def test_cells_run_only_on_the_driver_that_they_need(
    project: Project, features: tuple[str, str]
) -> None:
    folders = [project.driver("", release)["LD_LIBRARY_PATH"] for release in ("535.9", "580.1")]
    choose = f"[ $SLURMD_NODENAME = n1 ] && d={folders[0]} || d={folders[1]}"
    program(project, "../prolog", f"#!/bin/sh\n{choose}\necho export LD_LIBRARY_PATH=$d\n")
    suite(project, {"gpu": ["l4"], "n": [535, 580, 590]}, needs={"driver": "{n}"})
    nodes = f"n1 gpu:l4:1 l4 {features[0]}\nn2 gpu:l4:1 l4 {features[1]}"
    outcome = on_cluster(project, RUN, nodes, f"TaskProlog={project.folder.parent}/prolog")
    outcome.expect(3, "2 passed, 1 missing (2 ran)", "offers l4 and driver 590")
    assert seen(project) == ["l4 535 n1 ran", "l4 580 n2 ran"]


def test_features_are_labels(project: Project) -> None:
    suite(project, {"n": ["a", "b"]}, needs={"rack": "{n}", "nvlink": True, "site": "here"})
    nodes = "n1 - - Features=rack_a\nn2 - - Features=rack_a,nvlink\nn3 - - Features=nvlink,rack-b"
    on_cluster(project, f"{RUN} --label site=here", nodes).expect(0)
    assert seen(project) == ["a n2 ran", "b n3 ran"]
