"""Measures for docs/measurements.md: refusals, and work of ten times the usual size.

    tools/bazel build //tools/cli:gauntlet
    $(tools/toolchain/install python)/bin/python tools/limits/measure.py [WORD...]

With words, only the rows whose titles have one of them.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
GAUNTLET = os.environ.get("GAUNTLET", str(ROOT / "bazel-bin/tools/cli/gauntlet"))
MILLION = 1_000_000

# A child's peak memory starts at its parent's, so a small process starts each command.
TIMER = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[
    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)
"""


def given(command: str, name: str, text: str, *flags: str) -> list[str]:
    Path(name).write_text(text)
    return [command, name, *flags]


def pict(axes: int, values: int) -> str:
    return "".join(f"a{i}: {', '.join(map(str, range(values)))}\n" for i in range(axes))


def unsolvable() -> str:
    return pict(14, 13) + "".join(f"[a{i}] <> [a{j}];\n" for j in range(14) for i in range(j))


def with_rules(axes: int) -> str:
    rules = (f"IF [a{i // 2}] = 0 THEN [a{i}] <> 1;\n" for i in range(1, axes))
    return pict(axes, 5) + "".join(rules)


def cells_of_true(count: int) -> str:
    axes = {"a": list(range(count // 100)), "b": list(range(100))}
    return json.dumps({"axes": axes, "suites": {"s": {"run": ["true"]}}})


def report(cases: int) -> str:
    lines = (f"<testcase classname='m{i // 500}' name='t[{i}]' time='1'/>\n" for i in range(cases))
    return f"<testsuite>{''.join(lines)}</testsuite>"


def build_events(targets: int) -> str:
    events = [
        {"id": {"testResult": {"label": f"//t{i}"}}, "testResult": {"status": "PASSED"}}
        for i in range(targets)
    ]
    last = {"id": {}, "finished": {}, "lastMessage": True}
    return "".join(json.dumps(event) + "\n" for event in [*events, last])


def check(text: str, *weights: onnx.TensorProto) -> list[str]:
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 23, "f": 1]>' + text)
    model.graph.initializer.extend(weights)
    onnx.save(model, "model.onnx")
    return ["check", "model.onnx", "--set", "gpu=cpu"]


def layers(count: int) -> list[str]:
    """Five nodes a layer."""
    body = "".join(
        f"m{i} = MatMul(x{i}, w{i}) g{i} = Gelu(m{i}) s{i} = Softmax(g{i}) a{i} = Add(s{i}, x{i}) "
        f"x{i + 1} = Tanh(a{i})\n"
        for i in range(count)
    )
    random = np.random.default_rng(1)
    weights = [
        onnx.numpy_helper.from_array(random.normal(0, 0.1, (16, 16)).astype("f4"), f"w{i}")
        for i in range(count)
    ]
    return check(f"g (float[n,16] x0) => (float[n,16] x{count}) {{ {body} }}", *weights)


def doubling_functions() -> list[str]:
    head = '<domain: "f", opset_import: ["": 23, "f": 1]>'
    calls = (f"{head} F{i} (a) => (b) {{ t = f.F{i + 1}(a) b = f.F{i + 1}(t) }}" for i in range(60))
    last = f"{head} F60 (a) => (b) {{ b = Neg(a) }}"
    return check("g (float[1] x) => (float[1] y) { y = f.F0(x) }" + "".join(calls) + last)


ROWS: dict[str, Callable[[], list[str]]] = {
    "refused: 10^30 cells": lambda: given("plan", "m.pict", pict(30, 10), "--strength", "all"),
    "refused: rules that no search solves": lambda: given("plan", "m.pict", unsolvable()),
    "refused: XML a million deep": lambda: given("ingest", "r.xml", "<testsuite>" * MILLION),
    "refused: an XML tag of 300 MB": lambda: given(
        "ingest", "r.xml", "<a b='" + "x" * 300 * MILLION
    ),
    "refused: YAML a million deep": lambda: given("plan", "m.yaml", "axes: " + "[" * MILLION),
    "refused: a weight of 4 TB": lambda: check(
        "g () => (float[] y) { y = Neg(w) }",
        onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[MILLION, MILLION]),
    ),
    "refused: an input of 4 TB": lambda: check(
        f"g (float[{MILLION},{MILLION}] x) => (float[] y) {{ y = Neg(x) }}"
    ),
    "refused: a result of 4 TB": lambda: check(
        f"g (float[1] x) => (float[] y) <int64[1] s = {{{MILLION**2}}}> {{ y = Expand(x, s) }}"
    ),
    "refused: functions of 2^60 nodes": doubling_functions,
    "refused: a Git LFS pointer": lambda: given(
        "check", "m.onnx", "version https://git-lfs.github.com/spec/v1\n"
    ),
    "usual: plan 20 axes": lambda: given("plan", "m.pict", with_rules(20)),
    "tenfold: plan 200 axes": lambda: given("plan", "m.pict", with_rules(200)),
    "usual: plan 100,000 cells": lambda: given("plan", "m.pict", pict(5, 10), "--strength", "all"),
    "tenfold: plan 1,000,000 cells": lambda: given(
        "plan", "m.pict", pict(6, 10), "--strength", "all"
    ),
    "usual: run 1,000 cells": lambda: given("run", "m.yaml", cells_of_true(1000)),
    "tenfold: run 10,000 cells": lambda: given("run", "m.yaml", cells_of_true(10_000)),
    "usual: ingest 100,000 cases": lambda: given("ingest", "r.xml", report(100_000)),
    "tenfold: ingest 1,000,000 cases": lambda: given("ingest", "r.xml", report(MILLION)),
    "usual: ingest 2,000 targets": lambda: given("ingest", "e.json", build_events(2000)),
    "tenfold: ingest 20,000 targets": lambda: given("ingest", "e.json", build_events(20_000)),
    "usual: check 10,000 nodes": lambda: layers(2000),
    "tenfold: check 100,000 nodes": lambda: layers(20_000),
}


def measure(title: str) -> bool:
    """Prints the row, and says whether the exit code was the right one."""
    timer = [sys.executable, "-I", "-S", "-c", TIMER, GAUNTLET, *ROWS[title]()]
    outcome = subprocess.run(timer, capture_output=True, text=True, check=True)
    code, seconds, mebibytes = outcome.stdout.split()
    said = outcome.stderr.partition("\n")[0][:160]
    print(
        f"{title:38} exit {code}, {float(seconds):6.2f} s of CPU, {mebibytes:>4} MiB  {said}",
        flush=True,
    )
    return code == ("2" if title.startswith("refused") else "0")


def main() -> int:
    right = True
    for title in ROWS:
        if any(word in title for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                right &= measure(title)
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
