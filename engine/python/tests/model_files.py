"""The fixture `model_file`."""

from collections.abc import Callable
from pathlib import Path

import onnx
import onnx.parser
import pytest


@pytest.fixture
def model_file(tmp_path: Path) -> Callable[[str], Path]:
    """Saves a graph in ONNX's text form."""

    def save(graph: str) -> Path:
        path = tmp_path / f"model{len(list(tmp_path.glob('*.onnx')))}.onnx"
        header = '<ir_version: 10, opset_import: ["" : 23]> '
        onnx.save(onnx.parser.parse_model(header + graph), path)
        return path

    return save
