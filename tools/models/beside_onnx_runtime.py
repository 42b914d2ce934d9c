#!/usr/bin/env python
"""Run a decoder from onnxruntime-genai's builder on the CPU, in Gauntlet and in ONNX Runtime.

python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct \\
    -p int4 -e cpu -o smollm2
python tools/models/beside_onnx_runtime.py smollm2 bazel-bin/tools/cli/gauntlet

It writes a prompt and a step after it into the model's folder, as data sets. For each it prints how
far the logits are apart, and each runtime's median time and peak resident memory.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PROMPT = 64
CALLS = 20


def session_of(model: Path) -> "InferenceSession":
    # A child's peak memory starts at its parent's, so the parent must not import this.
    import onnxruntime

    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


def write_data_sets(folder: Path) -> None:
    """With the outputs of exact.onnx, in which no accuracy_level lets a runtime round."""
    import onnx

    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for attribute in (each for node in model.graph.node for each in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    (folder / "exact.onnx").write_bytes(model.SerializeToString())
    session = session_of(folder / "exact.onnx")
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    empty = np.zeros((1, decoder["num_key_value_heads"], 0, decoder["head_size"]), np.float32)
    past = {each.name: empty for each in session.get_inputs() if each.name.startswith("past")}
    ids = np.random.default_rng(1).integers(0, 1000, (1, PROMPT))
    for number in (0, 1):
        feed = {"input_ids": ids, "attention_mask": np.ones((1, PROMPT + number), np.int64), **past}
        outputs = session.run(None, feed)
        names = [each.name for each in session.get_outputs()]
        np.savez(
            folder / f"test_data_set_{number}.npz", **feed, **dict(zip(names, outputs, strict=True))
        )
        past = dict(zip(past, outputs[1:], strict=True))
        ids = outputs[0][:, -1:].argmax(2)


def time_onnx_runtime(model: Path, data: Path) -> None:
    session = session_of(model)
    feed = {each.name: np.load(data)[each.name] for each in session.get_inputs()}
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        logits = session.run(None, feed)[0]
        times.append(time.perf_counter() - start)
    np.save(data.with_name("logits.npy"), logits)
    print(statistics.median(times) * 1e3)


def run(*command: str | Path) -> tuple[str, float]:
    """Its output, and its peak resident memory in MB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed:\n{output}")
    return output, usage.ru_maxrss * 1024 / 1e6


def compare(folder: Path, gauntlet: Path, number: int, case: Path) -> None:
    data = case / "test_data_set_0.npz"
    data.symlink_to((folder / f"test_data_set_{number}.npz").resolve())
    (case / "model.onnx").symlink_to((folder / "model.onnx").resolve())
    for weights in folder.glob("*.data"):
        (case / weights.name).symlink_to(weights.resolve())
    expected = np.load(data)["logits"]

    def show(name: str, logits: np.ndarray, ms: float, megabytes: float) -> None:
        error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
        print(f"  {name:34} error {error:.1e}, {ms:6.1f} ms, {megabytes:4.0f} MB", flush=True)

    timed, megabytes = run(gauntlet, "bench", case, "--set=gpu=cpu", "--json")
    run(gauntlet, "infer", case, data, "--set=gpu=cpu", f"--out={case}/out")
    written = (case / "out/0/output_0.pb").read_bytes()[-expected.nbytes :]
    ours = np.frombuffer(written, np.float32).reshape(expected.shape)
    show("Gauntlet", ours, json.loads(timed)["latency_ms"], megabytes)
    for name, model in (("as built", "model.onnx"), ("accuracy_level 0", "exact.onnx")):
        ms, megabytes = run(sys.executable, __file__, "--time", folder / model, data)
        show(f"ONNX Runtime, {name}", np.load(case / "logits.npy"), float(ms), megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="what the builder wrote")
    parser.add_argument("gauntlet", type=Path, help="the built command")
    parser.add_argument("--write", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--time", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        return write_data_sets(args.folder)
    if args.time:
        return time_onnx_runtime(args.folder, args.gauntlet)
    run(sys.executable, __file__, "--write", args.folder, args.gauntlet)
    size = sum(file.stat().st_size for file in args.folder.glob("model.onnx*"))
    idle = run(sys.executable, "-c", "import onnxruntime")[1]
    print(f"The model has {size / 1e6:.0f} MB. Python takes {idle:.0f} MB with ONNX Runtime idle.")
    for number, title in ((1, "A step"), (0, f"A prompt of {PROMPT}")):
        print(title)
        with TemporaryDirectory() as case:
            compare(args.folder, args.gauntlet, number, Path(case))
    return None


if __name__ == "__main__":
    main()
