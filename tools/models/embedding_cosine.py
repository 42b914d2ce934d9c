"""Compares the sentence embeddings that `gauntlet infer` wrote with a case's expected ones.

An embedding is the mean of the first output over the tokens that the attention mask keeps.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx


def read_tensors(folder: Path, kind: str) -> dict[str, np.ndarray]:
    """By name, in the order of their files."""
    tensors = [onnx.load_tensor(str(path)) for path in sorted(folder.glob(f"{kind}_*.pb"))]
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def unit_embeddings(folder: Path, mask: np.ndarray) -> np.ndarray:
    hidden = next(iter(read_tensors(folder, "output").values())).astype(np.float64)
    sums = (hidden * mask[:, :, None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="the case folder")
    parser.add_argument("outputs", type=Path, nargs="+", help="infer's --out, for all data sets")
    arguments = parser.parse_args()
    for outputs in arguments.outputs:
        cosines: list[float] = []
        for number, data_set in enumerate(sorted(arguments.case.glob("test_data_set_*"))):
            mask = read_tensors(data_set, "input")["attention_mask"]
            actual = unit_embeddings(outputs / str(number), mask)
            cosines.extend((actual * unit_embeddings(data_set, mask)).sum(axis=1))
        print(
            f"{outputs}: lowest cosine {np.min(cosines):.6f}, "
            f"mean {np.mean(cosines):.6f}, of {len(cosines)} sentences"
        )


if __name__ == "__main__":
    main()
