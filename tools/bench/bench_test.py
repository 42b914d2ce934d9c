"""The tool around the peers, with the real command and a stand-in for PyTorch."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from measurer import Measurement, Measurer, Setup
from processes import Processes, StepError
from result_files import write_results
from rows import ROWS, Row
from verdicts import Verdict, judge
from workloads import ROOT, Workload, all_workloads

GAUNTLET = ROOT / "tools/cli/gauntlet"
BERT = ROOT / "suites/models/cases/bert"
ROW = Row("bert", ("bert",), "a stand-in", 1.0)

# Takes the place of the Python that has PyTorch, for both of the things that it is asked to do.
STAND_IN = """#!{python}
import json, pathlib, shutil, sys
if sys.argv[1] != "-m":
    shutil.copy("{case}/model.onnx", sys.argv[2])
    sys.exit()
shutil.copytree("{data}", pathlib.Path(sys.argv[4]).with_name("test_data_set_0"))
for request in [("alone", {{}}), ("report", {figures}), ("{last}", {{}})]:
    print(json.dumps(request), flush=True)
    input()
sys.exit("out of \\x1b[1m<memory>")
"""


def measure(
    folder: Path, peer_ms: float, *, right: bool = True, finishes: bool = True
) -> tuple[Verdict, Measurement]:
    data, python = folder / "data", folder / "python"
    shutil.copytree(BERT / "test_data_set_1", data, copy_function=shutil.copyfile)
    if not right:
        # The last numbers of the file change, and its shape stays.
        output = data / "output_0.pb"
        output.write_bytes(output.read_bytes()[:-1024] + bytes(1024))
    python.write_text(
        STAND_IN.format(
            python=sys.executable,
            case=BERT,
            data=data,
            figures={"latency_ms": peer_ms, "libraries": "none"},
            last="done" if finishes else "clock",
        )
    )
    python.chmod(0o755)
    workload = Workload("bert", recipe=("bert",), sizes={"batch": 1}, peer="stand.in")
    setup = Setup(GAUNTLET, str(python), small=True, seconds=0)
    measurer = Measurer(workload, setup, Processes(section_limit=200), folder)
    measurer.run(print)
    verdict = judge(ROW, {"bert": measurer.result}, with_peer=True, with_targets=True)
    return verdict, measurer.result


def gauntlet(folder: Path, *arguments: str) -> str:
    command = [str(GAUNTLET), *arguments, "--commit", "c1"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("peer_ms", "right", "finishes", "word", "reason"),
    [
        (1e9, True, True, "met", ""),
        (1e-9, True, True, "MISSED", "above the target of 1.0"),
        (1e9, False, True, "DISAGREES", "above the tolerance"),
        (1e9, True, False, "FAILED", "<memory>"),
    ],
)
def test_only_agreement_within_the_target_is_stored_as_green(
    tmp_path: Path, peer_ms: float, right: bool, finishes: bool, word: str, reason: str
) -> None:
    verdict, measurement = measure(tmp_path, peer_ms, right=right, finishes=finishes)
    assert (verdict.word, verdict.red, verdict.peer) == (word, word != "met", peer_ms)
    write_results(tmp_path, [verdict], {"bert": measurement}, "bench")
    counts = json.loads(gauntlet(tmp_path, "ingest", "results.xml", "--json"))
    assert (counts["passed"], counts["failed"]) == (not verdict.red, verdict.red)
    stored = gauntlet(tmp_path, "export", "--json")
    assert "ratio_to_peer" in stored and reason in stored


def test_a_workload_without_settings_is_compared_in_one_cell(tmp_path: Path) -> None:
    shutil.copytree(BERT, tmp_path / "bert")
    measurer = Measurer(Workload("bert"), Setup(GAUNTLET), Processes(section_limit=200), tmp_path)
    measurer.compare_outputs()
    assert measurer.result.agrees


def test_a_row_that_never_finished_is_red_and_one_without_a_peer_is_no_pass() -> None:
    timed = {"bert": Measurement(gauntlet={"latency_ms": 1})}
    assert judge(ROW, timed, with_peer=True, with_targets=True).red
    assert judge(ROW, {"bert": Measurement()}, with_peer=False, with_targets=True).red
    assert judge(ROW, timed, with_peer=False, with_targets=True).word == "unpaired"


def test_a_ratio_is_always_of_costs() -> None:
    rates = Measurement({"tokens_per_second": 400}, {"tokens_per_second": 100}, 0, True)
    row = Row("rate", ("rate",), "", 0.3, "tokens_per_second")
    verdict = judge(row, {"rate": rates}, with_peer=True, with_targets=True)
    assert (verdict.ratio, verdict.word) == (0.25, "met")


def test_a_floor_comes_from_the_same_run_and_still_needs_agreement() -> None:
    row = Row("step", ("step",), "", 1.5, figure="step_ms", against_figure="floor_ms")
    step = Measurement({"step_ms": 5, "floor_ms": 4}, {"floor_ms": 1}, 0, True)
    verdict = judge(row, {"step": step}, with_peer=True, with_targets=True)
    assert (verdict.ratio, verdict.word) == (1.25, "met")
    step.agrees = False
    assert judge(row, {"step": step}, with_peer=True, with_targets=True).red


def test_a_row_from_python_judges_the_peers_own_figure() -> None:
    sides = {
        "ours": Measurement({"latency_ms": 1}, {"latency_ms": 6, "from_onnx_ms": 5}, 0, True),
        "theirs": Measurement({"latency_ms": 1}, {"latency_ms": 12}, 0, True),
    }
    for against, ratio in (
        ({"against_figure": "from_onnx_ms"}, 1.2),
        ({"against_own": "theirs"}, 0.5),
    ):
        row = Row("ours", ("ours",), "", 1.1, is_from_python=True, **against)
        assert judge(row, sides, with_peer=True, with_targets=True).ratio == ratio


def test_the_rows_use_every_workload() -> None:
    needed = {name for row in ROWS for name in row.needs}
    assert needed == {workload.name for workload in all_workloads(small=False)}


def test_other_processes_stand_still_during_a_timed_section() -> None:
    processes = Processes(section_limit=200)
    with processes.start(["sleep", "600"]) as other:

        def becomes(state: str) -> bool:
            for _ in range(1000):
                if Path(f"/proc/{other.pid}/stat").read_text().split()[2] == state:
                    return True
                time.sleep(0.02)
            return False

        with processes.alone():
            assert becomes("T")
        assert becomes("S")
        processes.end("too late")
        assert other.wait() < 0
    with pytest.raises(StepError, match="too late"), processes.start(["true"]):
        pass
