"""Write the ONNX model zoo's layout: test_data_set_N/{input,output}_N.pb beside model.onnx."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper


def write_data_set(
    case: Path,
    number: int,
    graph: onnx.GraphProto,
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
) -> None:
    folder = case / f"test_data_set_{number}"
    folder.mkdir(parents=True, exist_ok=True)
    for kind, infos, arrays in (("input", graph.input, inputs), ("output", graph.output, outputs)):
        for i, (info, array) in enumerate(zip(infos, arrays, strict=True)):
            onnx.save_tensor(numpy_helper.from_array(array, info.name), folder / f"{kind}_{i}.pb")
