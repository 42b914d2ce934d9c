#!/usr/bin/env python
"""Export tiny text, vision, audio and diffusion models as case folders. Nothing is downloaded.

    python tools/models/export_families.py suites/models/cases          # the cases that are kept
    python tools/models/export_families.py OUTPUT --sweep [FAMILY ...]  # every exporter and opset

Expected outputs come from PyTorch, and ONNX Runtime must agree with them. A sweep reports the
combinations that an exporter cannot write, or writes wrongly, and leaves them out.
"""

import argparse
import shutil
import zlib
from pathlib import Path

import torch
from exporting import Exporter, small_case, write_small
from families import FAMILIES

SWEEP: list[tuple[Exporter, int]] = [
    ("torchscript", 11),
    ("torchscript", 14),
    ("torchscript", 20),
    ("dynamo", 18),
    ("dynamo", 23),
]

KEPT: dict[str, tuple[Exporter, int]] = {
    "llama": ("dynamo", 23),
    "gemma2": ("dynamo", 18),
    "gpt2_eager": ("torchscript", 11),
    "t5": ("torchscript", 14),
    "deberta": ("dynamo", 18),
    "tagger": ("torchscript", 14),
    "experts": ("dynamo", 18),
    "resnet": ("torchscript", 14),
    "swin": ("dynamo", 23),
    "vit": ("torchscript", 14),
    "detector": ("torchscript", 14),
    "warper": ("torchscript", 20),
    "video": ("dynamo", 18),
    "whisper": ("dynamo", 23),
    "wav2vec2": ("torchscript", 14),
    "vocoder": ("dynamo", 18),
    "keywords": ("torchscript", 20),
    "autoencoder": ("torchscript", 14),
    "sd3": ("dynamo", 23),
}


def export(name: str, exporter: Exporter, opset: int, folder: Path) -> None:
    torch.manual_seed(zlib.crc32(name.encode()))
    recipe, shapes = FAMILIES[name]()
    case = small_case(recipe, exporter, opset, shapes)
    # The exporter gives it one table for the whole batch, which ONNX Runtime rejects.
    if any(node.op_type == "RotaryEmbedding" for node in case.model.graph.node):
        case.check_with = "onnx.reference"
    print(f"{folder.name}: {write_small(case, folder)}", flush=True)


def sweep(names: list[str], output: Path) -> None:
    for exporter, opset in SWEEP:
        for name in names:
            folder = output / f"{name}_{exporter}_{opset}"
            try:
                export(name, exporter, opset, folder)
            except Exception as error:  # the exporters raise many kinds
                shutil.rmtree(folder, ignore_errors=True)
                print(f"{folder.name}: left out: {error!r:.200}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="folder that receives the cases")
    parser.add_argument("--sweep", nargs="*", choices=list(FAMILIES), metavar="FAMILY")
    args = parser.parse_args()

    torch.set_num_threads(1)  # for reproducible sums
    if args.sweep is not None:
        sweep(args.sweep or list(FAMILIES), args.output)
        return
    for name, (exporter, opset) in KEPT.items():
        export(name, exporter, opset, args.output / name)


if __name__ == "__main__":
    main()
