#!/usr/bin/env python
"""Make a case folder from the real all-MiniLM-L6-v2, with ONNX Runtime's outputs as expected.

    $(tools/toolchain/install python)/bin/python tools/models/fetch_minilm.py OUTPUT [--fp16]

The model and its tokenizer come from Xenova/all-MiniLM-L6-v2 on Hugging Face. With --fp16 the
weights and the arithmetic are 16-bit, which halves the file; the inputs and outputs keep their
types, and the expected outputs are still those of the fp32 model. That file is valid ONNX, but
ONNX Runtime 1.24 loads it only with disabled_optimizers=["SimplifiedLayerNormFusion"].
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from case_files import write_data_set
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.float16 import convert_float_to_float16
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

SENTENCES = [
    "The train to the coast leaves at half past seven.",
    "A cat is asleep on the warm roof of the shed.",
    "Interest rates rose for the third time this year, and house prices fell.",
    "Whisk the eggs with a pinch of salt before you add the flour.",
    "Rain.",
    "The telescope found water vapour in the atmosphere of a distant planet.",
    "She scored twice in the last ten minutes, but her team still lost.",
    "Why does the program crash only when the batch has one row?",
]

# One sentence, a padded batch, and one text of exactly 128 tokens.
BATCHES = [SENTENCES[:1], SENTENCES, [" ".join(SENTENCES * 2)]]


def encode(tokenizer: Tokenizer, texts: list[str]) -> dict[str, np.ndarray]:
    rows = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="the case folder to write")
    parser.add_argument("--fp16", action="store_true", help="convert the model to fp16")
    args = parser.parse_args()

    path = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(128)

    model = onnx.load(path)
    if args.fp16:
        model = convert_float_to_float16(model, keep_io_types=True)
    args.output.mkdir(parents=True, exist_ok=True)
    onnx.save(model, args.output / "model.onnx")

    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    for number, texts in enumerate(BATCHES):
        feed = encode(tokenizer, texts)
        inputs = [feed[info.name] for info in model.graph.input]
        write_data_set(args.output, number, model.graph, inputs, session.run(None, feed))
        print(f"{args.output}/test_data_set_{number}: {inputs[0].shape} tokens")


if __name__ == "__main__":
    main()
