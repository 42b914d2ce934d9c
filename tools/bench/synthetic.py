"""Writes the model of a workload that has no exported graph: synthetic.py FOLDER RECIPE..."""

import itertools
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from contraction import contraction_model
from onnx import TensorProto, helper, numpy_helper
from workloads import GRAPHS

# They take turns, so that no layer finds its weight in the L2 cache.
WEIGHTS = 4


def layers(count: str, depth: str, width: str, *, pruned: bool) -> onnx.ModelProto:
    """Independent bf16 linear layers. Each has an input of its own, so that none can be merged."""
    k, n = int(depth), int(width)
    random = np.random.default_rng(0)
    patterns = np.array([p for p in itertools.product((False, True), repeat=4) if sum(p) == 2])
    weights = []
    for i in range(WEIGHTS):
        weight = random.standard_normal((n, k), np.float32) * k**-0.5
        if pruned:
            kept = patterns[random.integers(len(patterns), size=(n, k // 4))]
            weight = np.where(kept.reshape(n, k), weight, 0)
        weights.append(numpy_helper.from_array(weight.astype(ml_dtypes.bfloat16), f"w{i}"))

    def matrices(name: str, columns: int) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(f"{name}{i}", TensorProto.BFLOAT16, ["rows", columns])
            for i in range(int(count))
        ]

    nodes = [
        helper.make_node("Gemm", [f"x{i}", f"w{i % WEIGHTS}"], [f"y{i}"], f"layer{i}", transB=1)
        for i in range(int(count))
    ]
    graph = helper.make_graph(nodes, "layers", matrices("x", k), matrices("y", n), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def clebsch_gordan() -> onnx.ModelProto:
    """Every coupling of two real spherical harmonics up to l = 3 into a third."""
    from e3nn import o3  # slow to import, and the other models do without it

    blocks = []
    for a, b, c in itertools.product(range(4), repeat=3):
        if abs(a - b) <= c <= a + b:
            block = np.zeros((2 * c + 1, 16, 16), np.float32)
            coupling = o3.wigner_3j(a, b, c).numpy().transpose(2, 0, 1)
            block[:, a**2 : (a + 1) ** 2, b**2 : (b + 1) ** 2] = coupling
            blocks.append(block)
    z = np.concatenate(blocks)
    z[np.abs(z) < 1e-7] = 0
    assert (len(z), np.count_nonzero(z)) == (156, 611)
    return contraction_model(z)


def widened(name: str) -> onnx.ModelProto:
    """An fp16 graph in fp32, still without weights: a CPU would spend its time on casts."""
    model = onnx.load(GRAPHS / f"{name}.onnx", load_external_data=False)
    graph, half, single = model.graph, TensorProto.FLOAT16, TensorProto.FLOAT
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == half and tensor.external_data:
            tensor.data_type = single
            for entry in tensor.external_data:
                if entry.key in ("offset", "length"):
                    entry.value = str(2 * int(entry.value))
        elif tensor.data_type == half:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == half:
            attribute.i = single
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == half:
            value.type.tensor_type.elem_type = single
    return model


def exported(architecture: str, batch: str) -> onnx.ModelProto:
    # These import PyTorch, which the other models do without.
    import zoo
    from exporting import export_dynamo

    return export_dynamo(zoo.build(architecture, int(batch))).model_proto


def for_cpu(architecture: str, form: str) -> onnx.ModelProto:
    import cpu_models

    return cpu_models.build(architecture, form)


RECIPES: dict[str, Callable[..., onnx.ModelProto]] = {
    "layers": partial(layers, pruned=False),
    "pruned_layers": partial(layers, pruned=True),
    "clebsch_gordan": clebsch_gordan,
    "widened": widened,
    "exported": exported,
    "for_cpu": for_cpu,
}

if __name__ == "__main__":
    folder, recipe, *arguments = sys.argv[1:]
    Path(folder, "model.onnx").write_bytes(RECIPES[recipe](*arguments).SerializeToString())
