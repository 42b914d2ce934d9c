#!/usr/bin/env python3
"""Time Gauntlet and its peers on the same work, compare their outputs, and judge the ratios.

    tools/bench/run.py --jobs 6
    gauntlet ingest .gauntlet/bench/results.xml

Exits with 1 if a target is missed, outputs disagree or a row fails. docs/benchmarks.md has the
methods, and the packages that the peers need.
"""

import argparse
import fnmatch
import os
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measurer import Measurer, Setup
from processes import Processes
from result_files import table, write_results
from rows import ROWS, Row
from verdicts import Verdict, judge
from workloads import ROOT, all_workloads


def named_rows(text: str) -> list[Row]:
    known, names = [row.name for row in ROWS], text.split(",")
    for name in names:
        if not fnmatch.filter(known, name):
            raise argparse.ArgumentTypeError(f"no row '{name}'; there are {', '.join(known)}")
    return [row for row in ROWS if any(fnmatch.fnmatch(row.name, name) for name in names)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--gauntlet", type=Path, default=ROOT / "bazel-bin/tools/cli/gauntlet", metavar="PATH")
    add("--python", default=sys.executable, metavar="PATH", help="the one that has PyTorch")
    add("--out", type=Path, default=Path(".gauntlet/bench"), metavar="DIR")
    add("--only", type=named_rows, default=ROWS, metavar="ROW,...")
    add("--side", choices=("both", "gauntlet"), default="both", help="gauntlet: run no peer")
    add("--jobs", type=int, default=1, help="workloads that may prepare and compile at once")
    add("--seconds", type=float, default=0.5, help="how long to time calls for")
    add("--time-limit", type=float, metavar="SECONDS", help="fail what is unfinished by then")
    add("--set", action="append", default=[], metavar="AXIS=VALUE", help="for Gauntlet's side")
    add("--profile", action="store_true", help="keep Gauntlet's time per step in results.json")
    add("--small", action="store_true", help="try the tool: small sizes, the CPU, no targets")
    options = parser.parse_args()
    if not (options.gauntlet.is_file() and os.access(options.gauntlet, os.X_OK)):
        parser.error(f"--gauntlet: {options.gauntlet} is no program; build //tools/cli:gauntlet")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not all("=" in setting and "," not in setting for setting in options.set):
        parser.error("--set takes one value of one axis, as in autotune=max")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--out: cannot create {options.out}: {error.strerror}")
    return options


def measure_all(options: argparse.Namespace, scratch: Path) -> list[Verdict]:
    setup = Setup(
        gauntlet=options.gauntlet.absolute(),
        python=options.python,
        with_peer=options.side == "both",
        small=options.small,
        seconds=options.seconds,
        settings=dict(setting.split("=", 1) for setting in options.set),
        profile=options.profile,
    )
    # A timed section that hangs would hold up every other row.
    processes = Processes(section_limit=600 if options.small else 90 + 10 * options.seconds)
    measurers = [
        Measurer(workload, setup, processes, scratch)
        for workload in all_workloads(options.small)
        if any(workload.name in row.needs for row in options.only)
    ]
    measurements = {measurer.workload.name: measurer.result for measurer in measurers}
    start, writing = time.monotonic(), threading.Lock()

    def record(news: str) -> list[Verdict]:
        with writing:
            print(f"{time.monotonic() - start:4.0f} s  {news}", file=sys.stderr, flush=True)
            verdicts = [
                judge(row, measurements, with_peer=setup.with_peer, with_targets=not setup.small)
                for row in options.only
            ]
            suite = "bench-small" if setup.small else "bench"
            write_results(options.out, verdicts, measurements, suite)
            logs = [path.read_bytes() for path in sorted(scratch.glob("*.log"))]
            (options.out / "log.txt").write_bytes(b"\n".join(logs))
            return verdicts

    def end(number: int, _frame: object) -> None:
        processes.end("the time limit was reached" if number == signal.SIGALRM else "interrupted")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, end)
    signal.setitimer(signal.ITIMER_REAL, options.time_limit or 0)
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda measurer: measurer.run(record), measurers))
    verdicts = record(f"results are in {options.out}")
    print(table(verdicts, measurements), end="")
    return verdicts


def main() -> int:
    options = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="gauntlet-bench-") as scratch:
        return int(any(verdict.red for verdict in measure_all(options, Path(scratch))))


if __name__ == "__main__":
    sys.exit(main())
