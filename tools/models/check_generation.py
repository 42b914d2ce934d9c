#!/usr/bin/env python
"""Check that `gauntlet generate` gives PyTorch's greedy tokens for a pretrained decoder, in fp32.

    python tools/models/check_generation.py FOLDER [--model NAME] [--tokens 64] [-- --set gpu=cpu]

FOLDER gets the export, which is kept for the next run. Two prompts of different lengths share one
batch. What follows `--` goes to the command. The model comes from Hugging Face.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from export_decoders import growing
from exporting import export_dynamo, strip_metadata

PROMPTS = ["The lighthouse keeper opened the door and", "To sort a list in Python,"]


def export(model: Any, path: Path) -> None:
    proto = export_dynamo(growing(model)).model_proto
    strip_metadata(proto)
    path.parent.mkdir(parents=True, exist_ok=True)
    # onnx appends to a file that is already there.
    Path(f"{path}.data").unlink(missing_ok=True)
    onnx.save(proto, path, save_as_external_data=True, location=f"{path.name}.data")


@torch.no_grad()
def continuation(model: Any, prompt: list[int], count: int) -> list[int]:
    tokens: list[int] = []
    cache = None
    for _ in range(count):
        output = model(torch.tensor([tokens[-1:] or prompt]), past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        tokens.append(int(output.logits[0, -1].argmax()))
    return tokens


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--gauntlet", default=Path(__file__).parents[1] / "gauntlet")
    parser.add_argument("flags", nargs="*")
    args = parser.parse_intermixed_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    path = args.folder.resolve() / f"{args.model.rpartition('/')[2]}.onnx"
    if not path.exists():
        export(model, path)
    prompts = [tokenizer(text).input_ids for text in PROMPTS]
    command = [args.gauntlet, "generate", path, "--tokens", str(args.tokens), "--json", *args.flags]
    command += [f"--prompt={','.join(map(str, prompt))}" for prompt in prompts]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    agrees = True
    for prompt, got in zip(prompts, result["tokens"], strict=True):
        wanted = continuation(model, prompt, args.tokens)
        same = next((i for i, token in enumerate(wanted) if got[i] != token), len(wanted))
        print(f"{same} of {len(wanted)} agree: {tokenizer.decode(prompt + got[:24])!r}")
        agrees &= got == wanted
    print(f"on {result['device']}: {result['compiles']} compiles, {result['captures']} captures")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
