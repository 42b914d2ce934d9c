"""Writes ONNX's small node tests into a folder, as seeds that reach every operator.

Inputs after the first become initializers where they are few, so that the fuzzer changes axes,
shapes and pads.
"""

import sys
import warnings
from pathlib import Path

import numpy
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

MOST_BYTES = 4096
MOST_CONSTANT_ELEMENTS = 16


def seed_of(case: TestCase) -> bytes:
    assert case.model and case.data_sets
    model, inputs = case.model, case.data_sets[0][0]
    for number, (info, values) in enumerate(zip(model.graph.input, inputs, strict=False)):
        if not isinstance(values, numpy.ndarray | numpy.generic):
            continue
        if values.size <= MOST_CONSTANT_ELEMENTS and values.ndim <= (1 if number > 0 else 0):
            tensor = onnx.numpy_helper.from_array(numpy.asarray(values), info.name)
            model.graph.initializer.append(tensor)
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        if "expanded" not in case.name and len(seed := seed_of(case)) <= MOST_BYTES:
            (Path(sys.argv[1]) / case.name).write_bytes(seed)
