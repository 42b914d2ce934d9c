#!/usr/bin/env python3
"""Measures planning, the runner, ingesting and the server: the figures in the docs.

Usage: matrix/bench/bench.py plan|run|ingest|serve...
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GAUNTLET = ROOT / "bazel-bin/tools/cli/gauntlet_matrix"
MAKE_STORE = ROOT / "bazel-bin/dashboards/bench/make_store"


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB"


def measure(*command: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss * 1024 / 1e6, output)


def pict_model(sizes: list[int]) -> str:
    return "".join(f"a{i}: {', '.join(map(str, range(n)))}\n" for i, n in enumerate(sizes))


def bench_plan() -> None:
    not_applicable = "".join(
        f"IF [a{(i - 1) // 2}] IN {{0, 1}} THEN [a{i}] = 0 ELSE [a{i}] <> 0;\n"
        for i in range(1, 30)
    )
    for name, model, strength in [
        ("3^4", pict_model([3] * 4), 2),
        ("3^13", pict_model([3] * 13), 2),
        ("4^15 3^17 2^29", pict_model([4] * 15 + [3] * 17 + [2] * 29), 2),
        ("2^100", pict_model([2] * 100), 2),
        ("10^20", pict_model([10] * 20), 2),
        ("4^30, 29 rules", pict_model([4] * 30) + not_applicable, 2),
        ("4^30, 29 rules", pict_model([4] * 30) + not_applicable, 3),
        ("3^20", pict_model([3] * 20), 4),
    ]:
        Path("model.pict").write_text(model)
        cost = measure(GAUNTLET, "plan", "model.pict", "--strength", strength)
        print(f"{name} at strength {strength}: {len(cost.output.splitlines()) - 1} rows, {cost}")


def bench_run() -> None:
    axes = {name: list(range(10)) for name in "abc"}
    Path("gauntlet.yaml").write_text(json.dumps({"axes": axes, "suites": {"s": {"run": ["true"]}}}))
    print("1000 cells of `true`, one at a time:", measure(GAUNTLET, "run", "--jobs", 1))
    print("xargs doing the same:", measure("sh", "-c", "seq 1000 | xargs -n 1 true"))


def write_report(path: str, cases: int) -> None:
    with open(path, "w") as file:
        file.write("<testsuites><testsuite name='pytest'>\n")
        for i in range(cases):
            failure = f"<failure message='off by {i}'>a traceback</failure>" if i % 100 == 0 else ""
            names = f"classname='tests.module_{i // 500}' name='test_case[{i}]'"
            file.write(f"<testcase {names} time='0.01'>{failure}</testcase>\n")
        file.write("</testsuite></testsuites>\n")


def bench_ingest() -> None:
    write_report("million.xml", 1_000_000)
    print("a million cases:", measure(GAUNTLET, "ingest", "million.xml", "--store", "ingest.db"))
    parse = "import xml.etree.ElementTree as tree; tree.parse('million.xml')"
    print("ElementTree, only parsing them:", measure(sys.executable, "-c", parse))


def bench_serve() -> None:
    print("making 200 runs of 256 cells of 196 tests:", measure(MAKE_STORE, "big.db", 200, 196))
    write_report("million.xml", 1_000_000)
    start = time.perf_counter()
    command = [str(GAUNTLET), "serve", "--port", "0", "--store", "big.db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        address = server.stdout.readline().split()[-1]
        print(f"start: {time.perf_counter() - start:.1f} s")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        times: dict[str, list[float]] = {}

        def get(path: str) -> bytes:
            before = time.perf_counter()
            body = opener.open(address + path).read()
            times.setdefault(path.split("-")[0], []).append(1e3 * (time.perf_counter() - before))
            return body

        def summarize(title: str) -> None:
            print(title)
            for path, all_ms in times.items():
                median, worst = statistics.median(all_ms), max(all_ms)
                print(f"  /{path}: median {median:.0f} ms, worst {worst:.0f} ms of {len(all_ms)}")
            times.clear()

        tier = json.loads(get("api/index"))["tiers"][0]
        performance = json.loads(get(f"api/performance-{tier['key']}"))

        def visit_every_page(turn: int) -> None:
            identity, test = performance["series"][turn * 97 % len(performance["series"])][:2]
            for path in ("", "metrics", "api/index", "api/grid"):
                get(path)
            for kind in ("overview", "history", "performance", "coverage"):
                get(f"api/{kind}-{tier['key']}")
            get(f"api/cell-{performance['cells'][str(identity)]['row']}-0")
            get(f"api/series-{tier['key']}-{identity}-{test // 32}")
            get(f"api/metrics-{tier['runs'][turn % len(tier['runs'])]['row']}")

        for turn in range(20):
            visit_every_page(turn)
        summarize("at rest")
        with subprocess.Popen([GAUNTLET, "ingest", "million.xml", "--store", "big.db"]) as ingest:
            while ingest.poll() is None:
                visit_every_page(turn := turn + 1)
                time.sleep(0.2)
        summarize("while a million cases are ingested")
        print(re.findall(r"VmHWM.*", Path(f"/proc/{server.pid}/status").read_text())[0])
        server.terminate()


if __name__ == "__main__":
    benches = {"plan": bench_plan, "run": bench_run, "ingest": bench_ingest, "serve": bench_serve}
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(benches):
        sys.exit(__doc__)
    targets = ["//tools/cli:gauntlet_matrix", "//dashboards/bench:make_store"]
    subprocess.run([ROOT / "tools/bazel", "build", *targets], cwd=ROOT, check=True)
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            benches[name]()
