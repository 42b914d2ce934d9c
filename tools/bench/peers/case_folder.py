"""Gives a graph the peer's weights, and the peer's inputs and outputs as its data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import torch
from case_files import write_data_set
from torch import Tensor


def graph_in(folder: Path) -> onnx.GraphProto:
    return onnx.load(folder / "model.onnx", load_external_data=False).graph


def to_array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().contiguous().cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def write_weights(folder: Path, weights: Mapping[str, Tensor]) -> None:
    """The graph's external tensors have the names and layouts of a state_dict."""
    for tensor in graph_in(folder).initializer:
        if place := {entry.key: entry.value for entry in tensor.external_data}:
            array = to_array(weights[tensor.name])
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            assert (array.shape, array.dtype) == (tuple(tensor.dims), dtype), tensor.name
            (folder / place["location"]).touch()
            with (folder / place["location"]).open("r+b") as file:
                file.seek(int(place["offset"]))
                file.write(array.tobytes())


def write_call(folder: Path, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    for output in outputs:
        assert output.isfinite().all() and output.float().std() > 1e-3, "a degenerate output"
    arrays = [[to_array(tensor) for tensor in tensors] for tensors in (inputs, outputs)]
    write_data_set(folder, 0, graph_in(folder), *arrays)
