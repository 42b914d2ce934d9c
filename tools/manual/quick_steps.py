"""Stand-ins for the tutorials' slow steps. Usage: quick_steps.py export | build ROOT KERNEL"""

import sys
from pathlib import Path

import numpy as np
from onnx_models import node, normal, write_model


def export() -> None:
    """A classifier like the one that the tutorial exports from PyTorch."""
    sizes = [(256, 1024), (1024, 1024), (1024, 10)]
    weights = {f"w{i}": normal(i, *size) / 32 for i, size in enumerate(sizes)}
    nodes = [
        node("Gemm", "features w0", "a", "node_linear"),
        node("Relu", "a", "b"),
        node("Gemm", "b w1", "c", "node_linear_1"),
        node("Relu", "c", "d"),
        node("Gemm", "d w2", "logits", "node_linear_2"),
    ]
    inputs, outputs = ("features", "float32", ("batch", 256)), ("logits", "float32", ("batch", 10))
    write_model(Path("classifier"), nodes, [inputs], [outputs], weights)
    for number, batch in enumerate([1, 8]):
        features = normal(9, batch, 256)
        logits = ((features @ weights["w0"]).clip(0) @ weights["w1"]).clip(0) @ weights["w2"]
        np.savez(f"classifier/test_data_set_{number}.npz", features=features, logits=logits)


def build(root: Path, kernel: Path) -> None:
    """A kernel is plain text inside the suite's program, so a shorter text can replace it."""
    built, edited = (root / kernel).read_bytes(), kernel.read_bytes()
    program = (root / "suites/kernels/kernels").read_bytes()
    assert built in program and len(edited) <= len(built)
    Path("kernels").write_bytes(program.replace(built, edited.ljust(len(built))))
    Path("kernels").chmod(0o755)


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export()
    else:
        build(Path(sys.argv[2]), Path(sys.argv[3]))
