"""Writes small ONNX models and their data with NumPy alone, and checks them as a user would."""

import json
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from project import ROOT, Outcome, Project

WITH_ENGINE = ROOT / "tools/cli/gauntlet"
TYPES = {"float32": 1, "uint8": 2, "int64": 7, "string": 8, "bool": 9, "float16": 10}
Array: TypeAlias = np.ndarray[Any, Any]
# A name, a NumPy type and the sizes, of which an open one is a name.
Declared = tuple[str, str, Sequence[int | str]]


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, *values: int | float | str | bytes) -> bytes:
    """In the wire format of Protocol Buffers. The tags are those of onnx.proto."""
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += varint(tag << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(tag << 3 | 5) + struct.pack("<f", value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(tag << 3 | 2) + varint(len(data)) + data
    return encoded


def node(op: str, inputs: str, output: str, name: str = "", **attributes: int) -> bytes:
    """`op` may start with a domain, and `inputs` are names with spaces between."""
    domain, _, op = op.rpartition(".")
    listed = [field(1, key) + field(3, value) + field(20, 2) for key, value in attributes.items()]
    return (
        field(1, *inputs.split())
        + field(2, output)
        + field(3, name)
        + field(4, op)
        + field(5, *listed)
        + field(7, domain)
    )


def declared(name: str, dtype: str, shape: Sequence[int | str]) -> bytes:
    axes = field(1, *[field(1 if isinstance(size, int) else 2, size) for size in shape])
    return field(1, name) + field(2, field(1, field(1, TYPES[dtype]) + field(2, axes)))


def initializer(name: str, value: Array, folder: Path, external: str) -> bytes:
    header = field(1, *value.shape) + field(2, TYPES[value.dtype.name]) + field(8, name)
    if not external:
        return header + field(9, value.tobytes())
    (folder / external).parent.mkdir(parents=True, exist_ok=True)
    (folder / external).write_bytes(value.tobytes())
    return header + field(13, field(1, "location") + field(2, external)) + field(14, 1)


def write_model(
    folder: Path,
    nodes: Sequence[bytes],
    inputs: Sequence[Declared],
    outputs: Sequence[Declared],
    weights: Mapping[str, Array] | None = None,
    external: str = "",
) -> None:
    """`external` names a file for the only weight."""
    graph = field(1, *nodes) + field(2, "g")
    graph += field(5, *[initializer(*each, folder, external) for each in (weights or {}).items()])
    graph += field(11, *[declared(*each) for each in inputs])
    graph += field(12, *[declared(*each) for each in outputs])
    opsets = field(8, field(2, 18), field(1, "com.microsoft") + field(2, 1))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(field(1, 10) + field(7, graph) + opsets)


def write_data(case: Path, number: int, **arrays: Array) -> Path:
    folder = case / f"test_data_set_{number}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return folder


def normal(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def write_chain(case: Path, weights: Sequence[Array], inputs: Sequence[Array]) -> None:
    """Matmuls called fc0, fc1 and so on, one after another, with NumPy's outputs as expected."""
    names = ["x", *[f"h{i}" for i in range(1, len(weights))], "y"]
    write_model(
        case,
        [node("MatMul", f"{names[i]} w{i}", names[i + 1], f"fc{i}") for i in range(len(weights))],
        [("x", "float32", ["rows", weights[0].shape[0]])],
        [("y", "float32", ["rows", weights[-1].shape[1]])],
        {f"w{i}": weight.astype(np.float32) for i, weight in enumerate(weights)},
    )
    for number, x in enumerate(inputs):
        y = x.astype(np.float64)
        for weight in weights:
            y = y @ weight.astype(np.float32)
        write_data(case, number, x=x, y=y.astype(np.float32))


def engine(project: Project, *arguments: str, **variables: str) -> Outcome:
    return project.call(WITH_ENGINE, *arguments, CUDA_VISIBLE_DEVICES="", **variables)


def check(project: Project, *arguments: str, **settings: str) -> Outcome:
    """Of the model in the project's own folder, on the CPU unless `settings` name a GPU."""
    axes = [f"--set={axis}={values}" for axis, values in ({"gpu": "cpu"} | settings).items()]
    return engine(project, "check", ".", *axes, *arguments)


def cases_of(outcome: Outcome) -> list[Any]:
    """One for each cell, from --json."""
    assert outcome.code in (0, 1), outcome.err
    return [result["cases"][0] for result in json.loads(outcome.out)["results"]]


def verdicts(project: Project, *arguments: str, **settings: str) -> list[str]:
    """For each cell, the part of the verdict that failed, or else its status."""
    return [
        case.get("properties", {}).get("gauntlet.failed_part", case["status"])
        for case in cases_of(check(project, "--json", *arguments, **settings))
    ]
