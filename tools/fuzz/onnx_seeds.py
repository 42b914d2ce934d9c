"""Writes ONNX's small node tests into a folder, as seeds that reach every operator.

Inputs after the first become initializers where they are few, so that the fuzzer changes axes,
shapes and pads.
"""

import sys
from pathlib import Path

import onnx

MOST_BYTES = 4096
MOST_CONSTANT_ELEMENTS = 16


def seed_of(case: Path) -> bytes:
    model = onnx.load(case / "model.onnx")
    for number, info in enumerate(model.graph.input):
        if not info.type.HasField("tensor_type"):
            continue
        tensor = onnx.load_tensor(case / f"test_data_set_0/input_{number}.pb")
        values = onnx.numpy_helper.to_array(tensor)
        if values.size <= MOST_CONSTANT_ELEMENTS and values.ndim <= (1 if number > 0 else 0):
            tensor.name = info.name
            model.graph.initializer.append(tensor)
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    for case in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        if "expanded" not in case.name and len(seed := seed_of(case)) <= MOST_BYTES:
            (Path(sys.argv[1]) / case.name).write_bytes(seed)
