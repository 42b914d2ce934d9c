"""From a PyTorch model to a case folder, through either exporter."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
import onnxruntime as ort
import torch
from case_files import write_data_set
from google.protobuf.message import Message
from onnx.reference import ReferenceEvaluator
from torch_models import Flat, Recipe, Shape, randomize

Arrays = list[np.ndarray]
Exporter = Literal["dynamo", "torchscript"]

TOLERANCE = 1e-4  # on max|got - want| / max|want|, per output
MAX_FILE_BYTES = 6_000_000


def dynamic_axes(axes: str) -> dict[int, str]:
    return {i: name for i, name in enumerate(axes.split()) if name != "_"}


@torch.no_grad()
def export_dynamo(
    recipe: Recipe, opset: int = 18, *, optimize: bool = True
) -> torch.onnx.ONNXProgram:
    program = torch.onnx.export(
        Flat(recipe),
        tuple(recipe.make_inputs(*recipe.trace_shape)),
        dynamo=True,
        opset_version=opset,
        input_names=list(recipe.inputs),
        output_names=list(recipe.outputs),
        dynamic_shapes=(tuple(map(dynamic_axes, recipe.inputs.values())),),
        custom_translation_table=recipe.translations,
        optimize=optimize,
        verbose=False,
    )
    assert program is not None
    return program


@torch.no_grad()
def export_torchscript(recipe: Recipe, opset: int = 17) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(
            Flat(recipe),
            tuple(recipe.make_inputs(*recipe.trace_shape)),
            str(path),
            dynamo=False,
            opset_version=opset,
            input_names=list(recipe.inputs),
            output_names=list(recipe.outputs),
            dynamic_axes={n: dynamic_axes(a) for n, a in (recipe.inputs | recipe.outputs).items()},
        )
        return onnx.load(path)


def messages(proto: Message) -> Iterator[Message]:
    """Every protobuf message inside `proto`, itself included."""
    yield proto
    for descriptor, value in proto.ListFields():
        if descriptor.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from messages(child)


def strip_metadata(model: onnx.ModelProto) -> None:
    """Exporters leave stack traces in doc strings and metadata."""
    for message in list(messages(model)):
        for name in ("doc_string", "metadata_props"):
            if name in message.DESCRIPTOR.fields_by_name:
                message.ClearField(name)


def save(model: onnx.ModelProto, path: Path) -> None:
    strip_metadata(model)
    assert model.ByteSize() < MAX_FILE_BYTES, f"{path.name} has {model.ByteSize()} bytes"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())


@dataclass
class SmallCase:
    model: onnx.ModelProto
    data_sets: list[tuple[Arrays, Arrays]]  # (inputs, expected outputs)
    check_with: Literal["onnxruntime", "onnx.reference"] = "onnxruntime"


@torch.no_grad()
def small_case(
    recipe: Recipe, exporter: Exporter, opset: int, shapes: Sequence[Shape]
) -> SmallCase:
    """Export with random weights. The expected outputs come from PyTorch eager."""
    randomize(recipe.model)
    feeds = [recipe.make_inputs(*shape) for shape in shapes]
    data = [([x.numpy() for x in xs], [y.numpy() for y in Flat(recipe)(*xs)]) for xs in feeds]
    if exporter == "dynamo":
        return SmallCase(export_dynamo(recipe, opset).model_proto, data)
    return SmallCase(export_torchscript(recipe, opset), data)


def worst_error(case: SmallCase, path: Path) -> float:
    """Run the saved model on each data set and return the largest relative error."""
    runner: Any
    if case.check_with == "onnx.reference":
        runner = ReferenceEvaluator(str(path))
    else:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        runner = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [info.name for info in case.model.graph.input]
    errors = []
    for inputs, expected in case.data_sets:
        results = runner.run(None, dict(zip(names, inputs, strict=True)))
        for got, want in zip(results, expected, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            assert np.isfinite(want).all() and want.std() > 1e-3, "the output is degenerate"
            errors.append(np.abs(got - want).max() / np.abs(want).max())
    return float(np.max(errors))


def write_small(case: SmallCase, folder: Path) -> str:
    shutil.rmtree(folder, ignore_errors=True)
    path, graph = folder / "model.onnx", case.model.graph
    save(case.model, path)
    onnx.checker.check_model(path)
    error = worst_error(case, path)
    assert error <= TOLERANCE, f"{case.check_with} is off by {error:.1e}"
    for n, (xs, ys) in enumerate(case.data_sets):
        write_data_set(folder, n, graph, xs, ys)
    return f"{len(graph.node)} nodes, {case.check_with} within {error:.1e}"
