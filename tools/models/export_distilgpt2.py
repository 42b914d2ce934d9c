#!/usr/bin/env python
"""Export one decoding step of the real distilgpt2, with its key/value cache as inputs and outputs.

    python tools/models/export_distilgpt2.py OUTPUT [--tokens 1024]

OUTPUT gets model.onnx, its weights in model.onnx.data, a data set each for the prompt and for the
step after it, prompt.npy, and greedy_tokens.npy: the prompt and PyTorch's fp32 greedy continuation.
The model comes from distilbert/distilgpt2 on Hugging Face.
"""

import argparse
from pathlib import Path

import language
import numpy as np
import onnx
import torch
import transformers
from case_files import write_data_set
from exporting import export_dynamo, strip_metadata
from torch_models import Flat

REPOSITORY = "distilbert/distilgpt2"
PROMPT = "The lighthouse keeper opened the door and"


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="the case folder to write")
    parser.add_argument("--tokens", type=int, default=1024, help="length with the prompt")
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    recipe = language.decoder_recipe(transformers.GPT2LMHeadModel.from_pretrained(REPOSITORY))
    model = export_dynamo(recipe).model_proto
    strip_metadata(model)
    args.output.mkdir(parents=True, exist_ok=True)
    # onnx appends to a file that is already there.
    (args.output / "model.onnx.data").unlink(missing_ok=True)
    onnx.save(
        model, args.output / "model.onnx", save_as_external_data=True, location="model.onnx.data"
    )

    tokens = tokenizer(PROMPT).input_ids
    np.save(args.output / "prompt.npy", np.array(tokens, np.int64))
    step = Flat(recipe)
    cache = list(recipe.make_inputs(1, 1, 0)[3:])
    calls = 0
    while len(tokens) < args.tokens:
        past = cache[0].shape[2]
        mask = torch.ones(1, len(tokens), dtype=torch.int64)
        inputs = [
            torch.tensor([tokens[past:]]),
            mask,
            torch.arange(past, len(tokens))[None],
            *cache,
        ]
        logits, *cache = outputs = step(*inputs)
        if calls < 2:
            arrays = [x.numpy() for x in inputs], [y.numpy() for y in outputs]
            write_data_set(args.output, calls, model.graph, *arrays)
        tokens.append(int(logits[0, -1].argmax()))
        calls += 1
    np.save(args.output / "greedy_tokens.npy", np.array(tokens, np.int64))
    print(tokenizer.decode(tokens[:48]))


if __name__ == "__main__":
    main()
