#!/usr/bin/env python
"""Put exported cases through ONNX Runtime's quantizers, with its outputs as the expected ones.

python tools/models/export_quantized.py suites/models/cases suites/models/quantized
python tools/models/export_quantized.py CASES OUTPUT --sweep CASE ...   # every method
"""

import argparse
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from case_files import write_data_set
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

Feed = dict[str, np.ndarray]
Method = Callable[[Path, Path, list[Feed]], None]


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def dynamic(**options: Any) -> Method:
    return lambda source, target, _: quantization.quantize_dynamic(source, target, **options)


def static(**options: Any) -> Method:
    return lambda source, target, feeds: quantization.quantize_static(
        source, target, Calibration(feeds), **options
    )


def four_bits(**options: Any) -> Method:
    def quantize(source: Path, target: Path, _: list[Feed]) -> None:
        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=16, **options)
        quantizer.process()
        onnx.save(quantizer.model.model, target)

    return quantize


# Signed weights get 7 bits where ONNX Runtime multiplies integers: its AVX2 kernels saturate on 8.
METHODS: dict[str, Method] = {
    "dynamic": dynamic(per_channel=True, reduce_range=True),
    "dynamic_unsigned": dynamic(weight_type=QuantType.QUInt8),
    "qdq": static(per_channel=True),
    "qdq_16bit": static(
        activation_type=QuantType.QUInt16,
        weight_type=QuantType.QInt4,
        extra_options={"UseQDQContribOps": True},
    ),
    "qoperator": static(
        quant_format=QuantFormat.QOperator,
        activation_type=QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    ),
    "nbits": four_bits(op_types_to_quantize=("MatMul", "Gather")),
    "blocked_qdq": four_bits(quant_format=QuantFormat.QDQ, is_symmetric=True),
}

KEPT = [
    ("resnet", "qdq"),
    ("resnet", "qoperator"),
    ("detector", "qoperator"),
    ("vocoder", "dynamic_unsigned"),
    ("gemma2", "dynamic"),
    ("gemma2", "nbits"),
    ("gemma2", "blocked_qdq"),
]


def export(source: Path, method: str, folder: Path) -> None:
    feeds = [
        {
            tensor.name: numpy_helper.to_array(tensor)
            for tensor in map(onnx.load_tensor, data.glob("input_*.pb"))
        }
        for data in sorted(source.glob("test_data_set_*"))
    ]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    path = folder / "model.onnx"
    METHODS[method](source / "model.onnx", path, feeds)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    graph = onnx.load(path).graph
    for number, feed in enumerate(feeds):
        write_data_set(
            folder, number, graph, [feed[i.name] for i in graph.input], session.run(None, feed)
        )
    print(f"{folder.name}: {len(graph.node)} nodes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path, help="folder that holds the float cases")
    parser.add_argument("output", type=Path, help="folder that receives the quantized ones")
    parser.add_argument("--sweep", nargs="+", metavar="CASE", default=[])
    args = parser.parse_args()
    logging.disable(logging.WARNING)

    for name, method in [(name, method) for name in args.sweep for method in METHODS] or KEPT:
        folder = args.output / f"{name}_{method}"
        try:
            export(args.cases / name, method, folder)
        except Exception as error:  # ONNX Runtime raises many kinds
            if not args.sweep:
                raise
            shutil.rmtree(folder, ignore_errors=True)
            print(f"{folder.name}: left out: {error!r:.200}", flush=True)


if __name__ == "__main__":
    main()
