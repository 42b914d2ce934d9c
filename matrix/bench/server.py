#!/usr/bin/env python3
"""Measures the results server on loopback: the figures in docs/measurements.md.

Usage: matrix/bench/server.py kills|rate|queries...
"""

import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench import GAUNTLET, ROOT, main, measure

MAKE_STORE = "dashboards/bench/make_store"
CLIENTS = 32
JOBS_PER_CLIENT = 32
CASES_PER_JOB = 1000
RESULTS = CLIENTS * JOBS_PER_CLIENT * CASES_PER_JOB
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server:
    def __init__(self, store: str) -> None:
        self.store = store
        self.url = "http://127.0.0.1:0"
        self.log = Path("clients.log").open("a")  # noqa: SIM115
        self.token = measure(GAUNTLET, "token", "create", "--role=main", "--store", store).output
        self.start()

    def start(self) -> None:
        port = self.url.rpartition(":")[2]
        command = [str(GAUNTLET), "serve", "--uploads", "--port", port, "--store", self.store]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout is not None
        self.url = self.process.stdout.readline().split()[-1].rstrip("/")

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def client(self, name: str, *arguments: object) -> "subprocess.Popen[bytes]":
        own = {"GAUNTLET_TOKEN": self.token, "GAUNTLET_SPOOL": name, "GAUNTLET_RETRY_FOR": "5min"}
        command = [str(GAUNTLET), *map(str, arguments), "--store", self.url]
        return subprocess.Popen(
            command, env=os.environ | own, stdout=subprocess.DEVNULL, stderr=self.log
        )

    def upload_everything(self) -> list["subprocess.Popen[bytes]"]:
        return [self.client(f"spool{i}", "ingest", f"client{i}") for i in range(CLIENTS)]

    def get(self, path: str, body: bytes | None = None) -> bytes:
        return bytes(OPENER.open(f"{self.url}/{path}", body).read())


def wait_for(clients: list["subprocess.Popen[bytes]"]) -> None:
    assert {client.wait() for client in clients} == {0}, Path("clients.log").read_text()


def results_of(client: int, job: int) -> Iterator[tuple[str, str, str, float]]:
    """Each one's path, name, status and duration. One in a hundred fails."""
    for case in range(CASES_PER_JOB):
        status = "failed" if (case + client) % 100 == 0 else "passed"
        yield f"tests.module_{job}", f"test_case[{case}]", status, (client * 1000 + case) / 1e4


def write_result_files() -> None:
    """A commit for each client, with a file for each of its jobs."""
    plan = [{"suite": "s", "cell": {"part": str(job)}} for job in range(JOBS_PER_CLIENT)]
    for client in range(CLIENTS):
        Path(f"client{client}").mkdir()
        run = {"id": f"r{client}", "kind": "tier", "commit": f"c{client}", "tier": "load"}
        header = json.dumps({"gauntlet_results": 1, "run": run | {"plan": plan, "ref": "main"}})
        for job, planned in enumerate(plan):
            cases = [
                {"path": path, "name": name, "status": status, "evidence": "ran", "seconds": took}
                | ({"message": f"assert {took} == 0"} if status == "failed" else {})
                for path, name, status, took in results_of(client, job)
            ]
            line = json.dumps(planned | {"reach": "ran", "host": f"h{client}", "cases": cases})
            Path(f"client{client}/{job}.jsonl").write_text(f"{header}\n{line}\n")


def check_every_result_is_there_once(store: str) -> None:
    """By SQLite alone, against what was generated."""
    query = """SELECT commit_id, path, name, results.status, results.seconds FROM results
        JOIN tests ON tests.id = test JOIN cells ON cells.id = cell JOIN runs ON runs.id = run"""
    codes = {"passed": 2, "failed": 7}
    expected = [
        (f"c{client}", path, name, codes[status], took)
        for client in range(CLIENTS)
        for job in range(JOBS_PER_CLIENT)
        for path, name, status, took in results_of(client, job)
    ]
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert sorted(database.execute(query)) == sorted(expected)
        # A job that came twice would be in one of these.
        for table in ("attempts", "outranked_results"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
    print(f"  all {RESULTS:,} results are there, each once")


def bench_kills() -> None:
    write_result_files()
    server, rng, start = Server("kills.db"), random.Random(1), time.perf_counter()
    clients = server.upload_everything()
    try:
        for kill in range(1, 21):
            stored = 0
            while stored < kill * CLIENTS * JOBS_PER_CLIENT // 25:
                assert any(client.poll() is None for client in clients)
                time.sleep(rng.uniform(0.002, 0.02))
                with closing(sqlite3.connect("file:kills.db?mode=ro", uri=True)) as database:
                    (stored,) = database.execute("SELECT count(*) FROM jobs").fetchone()
            assert stored < CLIENTS * JOBS_PER_CLIENT, "the uploads ended before the last kill"
            server.kill()
            server.start()
        wait_for(clients)
    finally:
        server.kill()
        for client in clients:
            client.kill()
    print(f"{CLIENTS} clients and 20 kills: {time.perf_counter() - start:.0f} s")
    check_every_result_is_there_once("kills.db")


def bench_rate() -> None:
    write_result_files()
    server, start = Server("rate.db"), time.perf_counter()
    try:
        wait_for(server.upload_everything())
        rate = RESULTS / (time.perf_counter() - start)
        print(f"{CLIENTS} clients: {rate:,.0f} results a second, {server.peak_megabytes():.0f} MB")
    finally:
        server.kill()
    check_every_result_is_there_once("rate.db")

    start = time.perf_counter()
    with closing(sqlite3.connect("peer.db")) as peer:
        peer.executescript("""PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            CREATE TABLE r (run, path, name, status, seconds, PRIMARY KEY (run, path, name))""")
        for file in sorted(Path().glob("client*/*.jsonl")):
            cases = json.loads(file.read_text().splitlines()[1])["cases"]
            rows = [
                (file.parent.name, c["path"], c["name"], c["status"], c["seconds"]) for c in cases
            ]
            with peer:
                peer.executemany("INSERT INTO r VALUES (?, ?, ?, ?, ?)", rows)
    rate = RESULTS / (time.perf_counter() - start)
    print(f"Python's json and sqlite3, into one plain table with no HTTP: {rate:,.0f} a second")


class Visitor:
    """Opens every page and asks the gate, with other arguments each time."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.rng = random.Random(1)
        self.times: dict[str, list[float]] = defaultdict(list)
        self.tier = json.loads(server.get("api/index"))["tiers"][0]
        self.performance = json.loads(server.get(f"api/performance-{self.tier['key']}"))

    def get(self, path: str, body: bytes | None = None) -> bytes:
        start = time.perf_counter()
        answer = self.server.get(path, body)
        self.times["/" + path.split("-")[0]].append(time.perf_counter() - start)
        return answer

    def visit(self) -> None:
        choose, key, runs = self.rng.choice, self.tier["key"], self.tier["runs"]
        identity, test = choose(self.performance["series"])[:2]
        row = self.performance["cells"][str(identity)]["row"]
        words = choose(["case_1", "differs replay", "shared memory", "nowhere", "Group7"])
        for path in (
            *("", "metrics", "api/index", "api/grid", "api/changes", "api/runners"),
            *(f"api/{page}-{key}" for page in ("overview", "history", "performance", "coverage")),
            f"api/slowest-{key}",
            f"api/cell-{row}-0",
            f"api/case-{row}-{test}",
            f"api/series-{key}-{identity}-{test // 32}",
            f"api/metrics-{choose(runs)['row']}",
            f"api/test-{self.rng.randrange(1, 196)}",
            f"api/commit-{choose(runs)['commit'].encode().hex()}",
            f"api/change-{choose([b'#412', b'#415', b'#417']).hex()}",
            f"api/search-{words.encode().hex()}",
        ):
            self.get(path)
        place = self.rng.randrange(1, len(runs))
        base, head = runs[place - 1]["commit"], runs[place]["commit"]
        query = {"head": {"name": head}, "base": {"commit": {"name": base}}}
        assert b"256 cells" in self.get("api/v1/gate", json.dumps(query).encode())
        start = time.perf_counter()
        assert self.server.client("spool", "gate", "--base", base, "--head", head).wait() in (0, 1)
        self.times["the whole command `gauntlet gate`"].append(time.perf_counter() - start)

    def report(self, title: str) -> None:
        print(title)
        for name, seconds in self.times.items():
            median, p99 = (
                statistics.quantiles(seconds, n=100, method="inclusive")[i] for i in (49, 98)
            )
            print(
                f"  {name}: median {median * 1e3:.0f} ms, p99 {p99 * 1e3:.0f} ms of {len(seconds)}"
            )
        print(f"  the server's peak: {self.server.peak_megabytes():.0f} MB")
        self.times.clear()


def bench_queries() -> None:
    measure(ROOT / "bazel-bin" / MAKE_STORE, "big.db", 200, 200)
    with closing(sqlite3.connect("big.db")) as database:
        (results,) = database.execute("SELECT count(*) FROM results").fetchone()
    print(f"{results:,} results in {Path('big.db').stat().st_size / 1e6:.0f} MB")
    write_result_files()
    server = Server("big.db")
    try:
        visitor = Visitor(server)
        for _ in range(200):
            visitor.visit()
        visitor.report("at rest")
        for client in range(CLIENTS):
            with server.client("spool", "ingest", f"client{client}") as uploader:
                while uploader.poll() is None:
                    visitor.visit()
            assert uploader.returncode == 0
        visitor.report("while a million more results arrive, as fast as one client sends them")
    finally:
        server.kill()


if __name__ == "__main__":
    benches = {"kills": bench_kills, "rate": bench_rate, "queries": bench_queries}
    main(benches, __doc__, "//dashboards/bench:make_store")
