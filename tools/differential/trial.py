"""One random graph as a case for the engine, and the search for a smaller one that still fails."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import onnx
import operators
import patterns
from graph import Array, Graph, Node, Unusable, Value, declare, first_difference, model_of
from onnx import helper, numpy_helper
from writer import DATA_SETS, Writer, is_finite, is_fixed


@dataclass(frozen=True)
class Trial:
    """Whatever `nodes` read and do not write is an input or a constant."""

    nodes: list[Node]
    outputs: list[Value]
    data_sets: list[int]
    settings: list[str]

    def sources(self) -> list[Value]:
        written = {value for node in self.nodes for value in node.outputs}
        read = dict.fromkeys(value for node in self.nodes for value in node.inputs)
        return [value for value in read if value not in written]

    def inputs(self) -> list[Value]:
        return [value for value in self.sources() if not value.is_constant]

    def model(self) -> onnx.ModelProto:
        def axes_of(value: Value) -> list[int | str]:
            return [s[0] if is_fixed(s) else "n" + "_".join(map(str, s)) for s in value.shape]

        return model_of(
            [node.proto for node in self.nodes],
            [declare(value, axes_of(value)) for value in self.inputs()],
            [value for value in self.sources() if value.is_constant],
            [value.name for value in self.outputs],
        )

    def write(self, folder: Path) -> list[Path]:
        """As a case folder, with ONNX Runtime's outputs. Gives the folders of its data sets."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model(), folder / "model.onnx")
        paths = [folder / f"test_data_set_{i}" for i in range(len(self.data_sets))]
        for path, data_set in zip(paths, self.data_sets, strict=True):
            path.mkdir()
            for role, values in (("input", self.inputs()), ("output", self.outputs)):
                for i, value in enumerate(values):
                    tensor = numpy_helper.from_array(value.arrays[data_set], value.name)
                    (path / f"{role}_{i}.pb").write_bytes(tensor.SerializeToString())
        return paths

    def without_dead_nodes(self) -> "Trial":
        needed = set(self.outputs)
        live: list[Node] = []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                live.insert(0, node)
        return replace(self, nodes=live)

    def with_new_shadows(self) -> "Trial":
        """A result that became an input is exact, so its rounding no longer offsets another's."""
        graph = Graph(seed=0)
        new = {value: graph.value(value.arrays, value.is_constant) for value in self.sources()}
        for node in self.nodes:
            attributes = {a.name: helper.get_attribute_value(a) for a in node.proto.attribute}
            inputs = [new[value] for value in node.inputs]
            results = graph.add(node.proto.op_type, inputs, len(node.outputs), **attributes)
            new.update(zip(node.outputs, results, strict=True))
        return replace(self, nodes=graph.nodes, outputs=[new[value] for value in self.outputs])

    def smaller(self) -> Iterator["Trial"]:
        """Each has one node, output, data set or setting less at least."""
        for node in self.nodes:
            for value in node.outputs:
                if self.outputs != [value]:
                    yield replace(self, outputs=[value]).without_dead_nodes()
        for node in reversed(self.nodes):
            if not set(node.outputs).intersection(self.outputs):
                rest = [other for other in self.nodes if other is not node]
                with contextlib.suppress(Unusable):
                    yield replace(self, nodes=rest).without_dead_nodes().with_new_shadows()
        for data_set in self.data_sets if len(self.data_sets) > 1 else []:
            yield replace(self, data_sets=[i for i in self.data_sets if i != data_set])
        for output in self.outputs if len(self.outputs) > 2 else []:
            others = [value for value in self.outputs if value is not output]
            yield replace(self, outputs=others).without_dead_nodes()
        for setting in self.settings:
            yield replace(self, settings=[other for other in self.settings if other != setting])


def multiplies_zero_by_non_finite(node: Node) -> bool:
    """A sparse product skips its weight's zeros, so it rightly gives no NaN for them."""
    return (
        node.proto.op_type in {"MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose"}
        and any(value.is_constant and not value.arrays[0].all() for value in node.inputs[:2])
        and not all(map(is_finite, node.inputs[:2]))
    )


def random_trial(seed: int) -> Trial:
    w = Writer(seed)
    nodes = w.graph.nodes
    wanted = w.random.randint(2, 14)
    while len(nodes) < wanted:
        before = len(nodes)
        step = w.random.choice(patterns.STEPS if w.chance(0.25) else operators.STEPS)
        with contextlib.suppress(Unusable):
            w.values.append(step(w))
            continue
        del nodes[before:]
    read = {value for node in nodes for value in node.inputs}
    results = [value for node in nodes for value in node.outputs]
    settings = [
        "shapes=" + w.random.choice(["dynamic", "dynamic", "static", "auto"]),
        "fusion=" + w.random.choice(["on", "on", "on", "off"]),
        "layout=" + w.random.choice(["nchw", "channels-last"]),
    ]
    if any(map(multiplies_zero_by_non_finite, nodes)):
        settings.append("sparse=dense")
    outputs = [value for value in results if value not in read or w.chance(0.05)]
    return Trial(nodes, outputs, list(range(DATA_SETS)), settings)


class EngineError(Exception):
    pass


# Gives the outputs for each of the trial's data sets, or raises EngineError.
Engine = Callable[[Trial], list[list[Array]]]


@dataclass(frozen=True)
class Gauntlet:
    command: str
    gpu: str

    def __call__(self, trial: Trial) -> list[list[Array]]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            data_sets = trial.write(folder)
            flags = [f"--set={setting}" for setting in [f"gpu={self.gpu}", *trial.settings]]
            command = [self.command, "infer", folder, *data_sets, "--out", folder / "out", *flags]
            try:
                done = subprocess.run(list(map(str, command)), capture_output=True, timeout=120)
            except subprocess.TimeoutExpired as error:
                raise EngineError("it does not finish") from error
            if done.returncode != 0:
                message = done.stderr.decode(errors="replace").replace(f"{name}/", "").strip()
                raise EngineError(f"exit status {done.returncode}: {message}")
            return [
                [
                    numpy_helper.to_array(onnx.load_tensor(folder / f"out/{i}/output_{j}.pb"))
                    for j in range(len(trial.outputs))
                ]
                for i in range(len(data_sets))
            ]


def failure_of(trial: Trial, engine: Engine) -> str | None:
    try:
        results = engine(trial)
    except EngineError as error:
        return str(error)
    for call, (data_set, outputs) in enumerate(zip(trial.data_sets, results, strict=True)):
        for value, actual in zip(trial.outputs, outputs, strict=True):
            if difference := first_difference(actual, value.versions[data_set]):
                return f"{value.name} in data set {call}: {difference}"
    return None


def shrunk(trial: Trial, engine: Engine) -> Trial:
    while smaller := next((t for t in trial.smaller() if failure_of(t, engine)), None):
        trial = smaller
    return trial
