"""A fixed sparse matrix times the outer product of two vectors, as an ONNX model."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def contraction_model(z: np.ndarray) -> onnx.ModelProto:
    """y[b, k] = sum of z[k, i, j] * x[b, i] * w[b, j], with z a sparse initializer."""
    ny, nx, nw = z.shape
    where = np.flatnonzero(z)

    def ints(name: str, values: Any) -> TensorProto:
        return numpy_helper.from_array(np.array(values, np.int64), name)

    def batched(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])

    values = numpy_helper.from_array(z.flat[where], "Z")
    graph = helper.make_graph(
        [
            helper.make_node("Unsqueeze", ["x", "axis_2"], ["x_column"]),
            helper.make_node("Unsqueeze", ["w", "axis_1"], ["w_row"]),
            helper.make_node("Mul", ["x_column", "w_row"], ["outer"]),
            helper.make_node("Flatten", ["outer"], ["flat"], axis=1),
            helper.make_node("Transpose", ["flat"], ["flat_t"], perm=[1, 0]),
            helper.make_node("MatMul", ["Z", "flat_t"], ["y_t"]),
            helper.make_node("Transpose", ["y_t"], ["y"], perm=[1, 0]),
        ],
        "tensor_product",
        [batched("x", nx), batched("w", nw)],
        [batched("y", ny)],
        initializer=[ints("axis_1", [1]), ints("axis_2", [2])],
        sparse_initializer=[
            helper.make_sparse_tensor(values, ints("Z_indices", where), (ny, nx * nw))
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
