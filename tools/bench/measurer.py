"""The steps of one workload: make its model, time Gauntlet, run the peer, compare the outputs."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from processes import Process, Processes, StepError
from workloads import GRAPHS, ROOT, Workload

HERE = ROOT / "tools/bench"


@dataclass
class Measurement:
    """What is known of a workload so far."""

    gauntlet: dict[str, Any] = field(default_factory=dict)  # `gauntlet bench --json`
    peer: dict[str, Any] = field(default_factory=dict)
    error: float | None = None  # between the two sides' outputs
    agrees: bool = False
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Setup:
    gauntlet: Path
    python: str = sys.executable
    with_peer: bool = True
    small: bool = False
    seconds: float = 0.5
    settings: dict[str, str] = field(default_factory=dict)
    profile: bool = False


class Measurer:
    def __init__(
        self, workload: Workload, setup: Setup, processes: Processes, scratch: Path
    ) -> None:
        self.workload, self.setup, self.processes = workload, setup, processes
        self.folder = scratch / workload.name
        self.log = scratch / f"{workload.name}.log"
        self.result = Measurement()
        on_cpu = {"gpu": "cpu"} if setup.small else {}
        self.settings = on_cpu | workload.settings | setup.settings

    def run(self, after_step: Callable[[str], object]) -> None:
        """Either side is measured even if the other fails."""

        def succeeds(step: Callable[[], None]) -> bool:
            name = step.__name__.replace("_", " ")
            try:
                step()
            except Exception as error:  # even a fault of this tool must leave the other rows
                reason = str(error) if isinstance(error, StepError) else repr(error)
                self.result.problems.append(f"{self.workload.name}, {name}: {reason}")
                after_step(self.result.problems[-1])
                return False
            after_step(f"{self.workload.name}, {name}: done")
            return True

        self.folder.mkdir()
        if not self.workload.recipe or succeeds(self.make_model):
            succeeds(self.time_gauntlet)
            if self.setup.with_peer and self.workload.peer and succeeds(self.run_peer):
                succeeds(self.compare_outputs)
        shutil.rmtree(self.folder, ignore_errors=True)

    def make_model(self) -> None:
        script = str(HERE / "synthetic.py")
        self._output([self.setup.python, script, str(self.folder), *self.workload.recipe], "model")

    def time_gauntlet(self) -> None:
        arguments = ["bench", str(self.workload.model_in(self.folder)), "--random-weights"]
        arguments += ["--seconds", str(self.setup.seconds), *self.workload.flags]
        arguments += [f"--dim={name}={size}" for name, size in self.workload.sizes.items()]
        arguments += [f"--threads={self.workload.threads}"] * (self.workload.threads > 0)
        arguments += ["--profile"] * self.setup.profile
        with self.processes.alone():
            figures = self._gauntlet(arguments)
        figures.pop("results", None)
        if figures["gpu"] == "cpu" and self.settings.get("gpu") != "cpu":
            raise StepError("it found no GPU; `gauntlet doctor` says why, and --small needs none")
        self.result.gauntlet = figures

    def run_peer(self) -> None:
        """peers/job.py has the other end of this conversation."""
        if graph := self.workload.compared_graph or self.workload.graph:
            shutil.copyfile(GRAPHS / f"{graph}.onnx", self.folder / "model.onnx")
        job = {
            "folder": str(self.folder),
            "device": "cpu" if self.settings.get("gpu") == "cpu" else "cuda",
            "small": self.setup.small,
            "seconds": self.setup.seconds,
            "recipe": self.workload.recipe,
            "sizes": self.workload.sizes,
            "threads": self.workload.threads,
            "gauntlet": self.result.gauntlet,
        }
        (self.folder / "job.json").write_text(json.dumps(job))
        command = [self.setup.python, "-m", "peers", self.workload.peer, f"{self.folder}/job.json"]
        with ExitStack() as stack:
            process = self._start(stack, command, "peer")
            assert process.stdin and process.stdout
            section = stack.enter_context(ExitStack())
            for line in process.stdout:
                request, figures = json.loads(line)
                if request == "done":
                    return
                self.result.peer = self.result.peer | figures
                if request == "alone":
                    section.enter_context(self.processes.alone(process))
                elif request == "shared":
                    section.close()
                print(self.processes.running_clock(), file=process.stdin, flush=True)
            raise self._failure(process)

    def compare_outputs(self) -> None:
        arguments = ["check", str(self.folder), "--tolerance", str(self.workload.tolerance)]
        # With no --set at all, `check` would try a grid of its own.
        arguments += ["--set=cudagraph=auto"] * (not self.settings)
        arguments += ["--store", str(self.folder / "results.db"), "--commit", "bench"]
        (cell,) = self._gauntlet(arguments)["results"]
        (case,) = cell["cases"]
        self.result.error = case.get("metrics", {}).get("error", [None])[0]
        if (cell["status"], cell["evidence"]) != ("passed", "ran"):
            raise StepError(case.get("message", f"{cell['status']}, {cell['evidence']}"))
        self.result.agrees = True

    def _gauntlet(self, arguments: Sequence[str]) -> dict[str, Any]:
        settings = [f"--set={axis}={value}" for axis, value in self.settings.items()]
        command = [str(self.setup.gauntlet), *arguments, *settings, "--json"]
        try:
            return json.loads(self._output(command, "gauntlet", allowed=(0, 1)))
        except json.JSONDecodeError as error:
            raise StepError(f"{self.setup.gauntlet} printed no JSON") from error

    def _output(self, command: list[str], side: str, allowed: Sequence[int] = (0,)) -> str:
        with ExitStack() as stack:
            process = self._start(stack, command, side)
            output, _ = process.communicate()
            if process.returncode not in allowed:
                raise self._failure(process)
        return output

    def _start(self, stack: ExitStack, command: list[str], side: str) -> Process:
        """Each side has empty compile caches of its own, the CUDA driver's included."""
        caches = (
            "GAUNTLET_CACHE",
            "CUDA_CACHE_PATH",
            "TORCHINDUCTOR_CACHE_DIR",
            "TRITON_CACHE_DIR",
        )
        environment = os.environ | {name: str(self.folder / side / name) for name in caches}
        modules = [str(HERE), str(ROOT / "tools/models"), os.environ.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, modules))
        log = stack.enter_context(self.log.open("a"))
        print("$", *command, file=log, flush=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        return stack.enter_context(self.processes.start(command, env=environment, **pipes))

    def _failure(self, process: Process) -> StepError:
        status = process.wait()
        self.processes.check_not_ended()
        if status < 0:
            return StepError(f"ended by {signal.Signals(-status).name}")
        last_line = self.log.read_text(errors="replace").strip().splitlines()[-1]
        return StepError(f"exit status {status}: {last_line[:300]}")
