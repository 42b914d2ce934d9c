"""The results server and its clients, all on loopback."""

import base64
import hashlib
import http.client
import http.server
import json
import re
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest
from project import GAUNTLET, LISTED, Outcome, Project
from serving import Server, eventually

UPLOAD = "/api/v1/results"


def upload_of(run: str, cases: int = 1, **header: object) -> bytes:
    plan = [{"suite": "s", "cell": {}}]
    first = {"id": run, "kind": "tier", "commit": run, "tier": "pr", "plan": plan, **header}
    results = [{"name": f"t{i}", "status": "passed", "evidence": "ran"} for i in range(cases)]
    job = {"suite": "s", "cell": {}, "reach": "ran", "cases": results}
    return f"{json.dumps({'gauntlet_results': 1, 'run': first})}\n{json.dumps(job)}\n".encode()


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def team(project: Project) -> Project:
    project.matrix(LISTED, owner="<@U123>")
    project.commit({"cases": "a b"})
    return project


def manage(server: Server, *arguments: str) -> Outcome:
    return server.project.call(GAUNTLET, *arguments, "--store", server.store)


def test_only_a_good_token_of_the_right_role_writes(team: Project, server: Server) -> None:
    server.serve_the_project()
    old = server.token("main", "--name", "old")
    manage(server, "token", "revoke", "old").expect(0, "Token 2")
    tokens = {
        "": "set GAUNTLET_TOKEN",
        "gauntlet_main_wrong": "not one of this server's",
        old: "revoked",
        server.token("read"): "role read cannot write",
        server.token("pr"): "cannot write the main line",
    }
    team.write({"r.xml": "<testsuite><testcase name='t'/></testsuite>"})
    for token, words in tokens.items():
        for command in (["run"], ["ingest", "r.xml"]):
            outcome = team.gauntlet(*command, GAUNTLET_TOKEN=token).expect(2, server.url, words)
            assert "Running" not in outcome.err
        for header in ({}, {"ref": "main"}):
            status, text = server.ask(UPLOAD, upload_of("r", 1, **header), **bearer(token))
            assert 400 <= status < 404 and words in text
    assert server.count("runs") == 0
    listing = manage(server, "token", "list").expect(0).out
    assert re.search(r"2 +main .* revoked .* old", listing)
    stored = b"".join(file.read_bytes() for file in server.store.parent.glob("results.db*"))
    assert old.encode() not in stored and old not in listing + server.log.read_text()
    assert hashlib.sha256(old.encode()).hexdigest().encode() in stored
    for command in (["prune", "--older-than", "1d"], ["token", "list"], ["serve"]):
        team.gauntlet(*command).expect(2, "not a server's address")


def test_what_a_pr_token_uploads_counts_only_for_its_pull_request(
    team: Project, server: Server
) -> None:
    server.serve_the_project()
    team.gauntlet("run").expect(0)
    team.gauntlet("run", "--ref", "release", "--commit", "v1").expect(0)
    team.variables["GAUNTLET_TOKEN"] = server.token("pr")
    team.gauntlet("run", "--ref", "release", "--commit", "v2", FAILING="a").expect(1)
    team.gauntlet("trends", "--ref", "release").expect(0, "The last 1 run ", "Failing: none")
    # A pull request uploads results which claim that the base fails too.
    team.gauntlet("run", "--pr", "1", FAILING="a").expect(1)
    team.gauntlet("run", "--ref", "forged", FAILING="a").expect(1)
    team.git("checkout", "-qb", "two")
    team.commit()
    team.gauntlet("run", "--pr", "2", "--against", "main", FAILING="a").expect(1)
    gate = team.gauntlet("gate", "--base", "main", "--pr", "2", "--markdown", "../c.md")
    gate.expect(1, "New failure")
    assert f"({server.url}/#/change?id=%232)" in team.read("../c.md")
    assert '"green":false' in server.ask("/api/change-" + b"#2".hex())[1]
    team.gauntlet("trends").expect(0, "The last 1 run ", "Failing: none", "Flaky: none")
    # Nor does the id of a run of the main line lead into it.
    (main,) = {
        row["run"] for row in exported(team) if row["ref"] == "main" and "pull_request" not in row
    }
    forged = upload_of(main, 5, commit=team.git("rev-parse", "main"), pull_request=3)
    assert server.ask(UPLOAD, forged, **bearer(team.variables["GAUNTLET_TOKEN"]))[0] == 200
    assert sum(row["run"] == main for row in exported(team)) == 2


def test_a_pr_token_is_forbidden_the_main_line_and_stays_usable(
    team: Project, server: Server
) -> None:
    server.serve_the_project()
    token = team.variables["GAUNTLET_TOKEN"] = server.token("pr")
    assert server.ask(UPLOAD, upload_of("r", ref="main"), **bearer(token))[0] == 403
    assert server.ask("/healthz")[0] == 200
    team.write({"r.xml": "<testsuite><testcase name='t'/></testsuite>"})
    team.gauntlet("ingest", "r.xml").expect(2, "HTTP 403", ".refused")
    team.gauntlet("run", "--pr", "1").expect(0)


def exported(project: Project) -> Any:
    return json.loads(project.gauntlet("export", "--json").expect(0).out)["results"]


def test_a_private_server_wants_a_token_for_reading(team: Project, server: Server) -> None:
    server.serve_the_project("--private")
    team.gauntlet("run").expect(0)
    reader = server.token("read")
    login = {"Authorization": "Basic " + base64.b64encode(f"me:{reader}".encode()).decode()}
    for path in ("/", "/metrics", "/api/index", "/api/cell-1-0", "/gauntlet-artifacts/a/b"):
        status, text = server.ask(path)
        assert status == 401 and "WWW-Authenticate: Basic" in text
        assert (
            server.ask(path, None, **login)[0] == server.ask(path, None, **bearer(reader))[0] != 401
        )
    assert server.ask("/healthz")[0] == 200
    for command in (["trends"], ["gate", "--base", "HEAD"]):
        team.gauntlet(*command, GAUNTLET_TOKEN="").expect(2, "GAUNTLET_TOKEN")
        team.gauntlet(*command, GAUNTLET_TOKEN=reader).expect(0)
    manage(server, "token", "revoke", reader).expect(0)
    assert server.ask("/", None, **login)[0] == 401


def test_no_token_reaches_a_process_or_the_store(team: Project, server: Server) -> None:
    server.serve_the_project()
    token = team.variables["GAUNTLET_TOKEN"]
    look = "env >>seen; cat /proc/$PPID/environ >>seen"
    build = {"build": ["sh", "-c", look]}
    team.matrix(["sh", "-c", f"{look}; cat ../copy; exit 1"], build)
    team.write({"../copy": token})
    run = team.gauntlet("run", GAUNTLET_LOG="1").expect(1)
    assert "PATH=" in team.read("seen") and token not in team.read("seen") + run.err
    assert token not in team.gauntlet("log").expect(0, "[token]").out
    inline = team.call(GAUNTLET, "trends", "--store", server.url.replace("//", f"//u:{token}@"))
    assert token not in inline.expect(2, "GAUNTLET_TOKEN").err


def test_the_token_is_masked_in_artifacts(team: Project, server: Server) -> None:
    server.serve_the_project()
    team.matrix(["sh", "-c", "cp ../copy {out}/a.txt"], artifacts=["*.txt"])
    team.write({"../copy": f"is {team.variables['GAUNTLET_TOKEN']}."})
    team.gauntlet("run").expect(0)
    (artifact,) = server.store.with_suffix(".artifacts").glob("*/a.txt")
    assert artifact.read_text() == "is [token]."


def test_each_command_says_of_a_server_what_it_says_of_the_file(
    team: Project, server: Server
) -> None:
    server.serve_the_project()
    script = ["sh", "-c", f"echo '<script>' >{{out}}/a.html; {LISTED[2]}", *LISTED[3:]]
    top = {"axes": {"mode": ["a", "b"]}, "tiers": {"pr": {"rotate": True}}}
    team.matrix(script, top, artifacts=["*.html"], shards=2)
    for cases in ("a b", "a b", "a b:wrong"):
        team.commit({"cases": cases})
        team.gauntlet("run")
    team.gauntlet("run", "--failed").expect(1)
    team.gauntlet("run", "--resume").expect(1, "Running 0 jobs")
    team.gauntlet("explain").expect(0, "s b ")
    commands = ["export", "export --commit HEAD~", "trends", "metrics", "bisect", "log --json"]
    for command in [*commands, "plan --against HEAD~", "gate --base HEAD~ --json"]:
        remote, local = team.gauntlet(*command.split()), manage(server, *command.split())
        artifacts = server.store.with_suffix(".artifacts")
        assert remote.code == local.code < 2, remote.err
        assert remote.out == local.out.replace(str(artifacts), f"{server.url}/gauntlet-artifacts")
    address = re.findall(r"artifact: (\S+)", team.gauntlet("log").out)[0]
    status, text = server.ask(address.removeprefix(server.url))
    assert status == 200 and text.endswith("<script>\n")
    for header in ("application/octet-stream", "nosniff", "Content-Disposition: attachment"):
        assert header in text
    team.gauntlet("report", "--out", "../remote").expect(0)
    manage(server, "report", "--out", "../local").expect(0)
    team.call("diff", "-r", "--exclude=index.js", "../remote", "../local").expect(0)


def test_an_outage_loses_nothing(team: Project, server: Server) -> None:
    server.serve_the_project()
    server.kill()
    team.variables["GAUNTLET_RETRY_FOR"] = "100ms"
    team.write({"r.xml": "<testsuite><testcase name='t'/></testsuite>"})
    team.gauntlet("run").expect(3, "2 passed", "kept in .gauntlet/spool")
    team.gauntlet("ingest", "r.xml").expect(3, "kept in")
    team.gauntlet("gate", "--base", "HEAD").expect(3, server.url)
    server.start("--uploads")
    team.gauntlet("upload").expect(0, "Sent 2 jobs, with 3 new results")
    team.gauntlet("upload").expect(0, "Nothing waits")

    # This time it goes down while the tests run, and is back before the client gives up.
    team.matrix(["sh", "-c", "touch began.seen; until [ -e go.seen ]; do sleep 0.01; done"])
    team.commit()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(team.gauntlet, "run", GAUNTLET_RETRY_FOR="1min")
        eventually((team.folder / "began.seen").exists)
        server.kill()
        team.write({"go.seen": ""})
        eventually(lambda: list(team.folder.glob(".gauntlet/spool/*/*.jsonl")))
        server.start("--uploads")
        run.result().expect(0)
    assert server.count("results") == 4


def test_upload_finds_the_projects_spool_and_names_what_it_cannot_send(
    team: Project, server: Server
) -> None:
    server.serve_the_project()
    server.kill()
    team.gauntlet("run", GAUNTLET_RETRY_FOR="100ms").expect(3)
    server.start("--uploads")
    respelt = team.gauntlet("upload", "--store", server.url.replace("127.0.0.1", "localhost"))
    respelt.expect(2, "still wait", ".gauntlet/spool/", "another spelling")
    other_role = team.gauntlet("upload", GAUNTLET_TOKEN=server.token("pr"))
    other_role.expect(2, "this address and a token of the role main")
    team.write({"sub/file": ""})
    team.call("env", "-C", "sub", GAUNTLET, "upload", "--store", server.url).expect(0, "Sent 1 job")
    assert server.count("results") == 2


def test_kills_of_the_server_lose_and_double_nothing(team: Project, server: Server) -> None:
    server.serve_the_project()
    files = {f"{i}.jsonl": upload_of(f"run{i}", 200).decode() for i in range(120)}
    team.write(files)
    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(team.gauntlet, "ingest", *list(files)[i::4]) for i in range(4)]
        for stored in (10, 40, 70):
            eventually(lambda least=stored: server.count("runs") >= least)  # type: ignore[misc]
            server.kill()
            server.start("--uploads")
        for client in clients:
            client.result().expect(0)
    server.kill()
    counts = [server.count(table) for table in ("runs", "jobs", "results", "attempts")]
    assert counts == [120, 120, 120 * 200, 0]


def test_uploads_past_a_limit_are_refused_before_their_bodies(
    team: Project, server: Server
) -> None:
    server.serve_the_project("--max-upload-mib", "1", "--uploads-per-minute", "3")
    assert "uploads of up to 2 MiB" in server.log.read_text()
    token = team.variables["GAUNTLET_TOKEN"]
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as line:
        head = f"POST {UPLOAD} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n"
        line.sendall(f"{head}Content-Length: {1 << 40}\r\n\r\n".encode())
        assert line.recv(100).startswith(b"HTTP/1.1 413")
    team.write({"large.jsonl": upload_of("large", 30_000).decode()})
    team.gauntlet("ingest", "large.jsonl").expect(2, "the limit is 1 MiB", ".refused")
    half = upload_of("half") + b'{"suite": "s", "ce'
    status, text = server.ask(UPLOAD, half, **bearer(token))
    assert (status, server.count("runs")) == (400, 0) and "the upload:3:" in text
    answers = [server.ask(UPLOAD, upload_of(f"r{i}"), **bearer(token)) for i in range(3)]
    assert [status for status, _ in answers] == [200, 200, 429] and "Retry-After" in answers[2][1]
    assert server.ask(UPLOAD, upload_of("r2"), **bearer(server.token("main")))[0] == 200
    metrics = server.ask("/metrics")[1]
    assert 'gauntlet_server_requests_total{code="429",route="upload"} 1' in metrics
    assert "gauntlet_server_results_total 3" in metrics
    server.kill()
    server.start("--uploads")
    status, text = server.ask(UPLOAD, b"[" + b"0," * 1_000_001, **bearer(token))
    assert status == 413 and "JSON values" in text


def test_a_slow_sender_holds_up_nobody(team: Project, server: Server) -> None:
    server.serve_the_project()
    token = team.variables["GAUNTLET_TOKEN"]
    port = int(server.url.rpartition(":")[2])
    with ExitStack() as stack:
        lines = []
        for path in (UPLOAD, "/api/v1/excerpt"):
            lines.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
            head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n"
            lines[-1].sendall(f"{head}Content-Length: {12 << 20}\r\n\r\n".encode())
        run = stack.enter_context(ThreadPoolExecutor()).submit(team.gauntlet, "run")
        eventually(lambda: [line.send(b" ") for line in lines] and run.done())
        run.result().expect(0)


def test_parts_of_a_run_on_several_machines_make_one_run(team: Project, server: Server) -> None:
    server.serve_the_project()
    team.matrix(LISTED, {"axes": {"mode": list("abcdef")}})
    team.commit()
    with ThreadPoolExecutor() as pool:
        for part in pool.map(lambda i: team.gauntlet("run", "--shard", f"{i}/3"), (1, 2, 3)):
            part.expect(0)
    assert (server.count("runs"), server.count("results")) == (1, 12)
    team.gauntlet("gate", "--base", "HEAD~").expect(0, "6 passed")


def test_backing_up_and_pruning_while_it_serves(team: Project, server: Server) -> None:
    server.serve_the_project()
    team.matrix(["sh", "-c", "echo kept >{out}/a.txt"], artifacts=["*.txt"])
    team.gauntlet("run").expect(0)
    team.write({"many.jsonl": upload_of("many", 20_000).decode()})
    team.gauntlet("ingest", "many.jsonl").expect(0)
    before = team.gauntlet("export").out
    manage(server, "backup", "--out", "../local/b.db").expect(0)
    team.gauntlet("backup", "--out", "../remote/b.db").expect(0, "without the server's tokens")
    for copy in ("../local/b.db", "../remote/b.db"):
        assert team.call(GAUNTLET, "export", "--store", copy).out == before
        team.call(GAUNTLET, "ingest", "many.jsonl", "--store", copy).expect(0, "stored already")
        team.call("sh", "-c", f"cat {copy[:-3]}.artifacts/*/a.txt").expect(0, "kept")
    size = (team.folder / "../local/b.db").stat().st_size
    manage(server, "prune", "--older-than", "1ms").expect(0, "Removed 2 runs")
    assert server.store.stat().st_size < size / 2
    assert list(server.store.with_suffix(".artifacts").iterdir()) == []
    team.gauntlet("run").expect(0)
    assert (server.ask("/healthz")[0], server.count("results")) == (200, 1)
    server.store.unlink()
    assert server.ask("/healthz")[0] == 503


@contextmanager
def listening(answer: Any, tls: ssl.SSLContext | None = None) -> Iterator[int]:
    """Yields a port on which `answer(path, headers, body)` gives a status, a type and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, kind, content = answer(self.path, dict(self.headers), body)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        if tls is not None:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield listener.server_port
        listener.shutdown()


def test_https_verifies_the_certificate(team: Project, server: Server) -> None:
    server.serve_the_project("--url", "https://gauntlet.example.com")
    assert server.ask("/", Host="gauntlet.example.com")[0] == 200
    assert server.ask("/", Host="other.example.com")[0] == 403
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout ../key -out ../cert -subj /CN=test"
    team.call(*make.split(), "-addext", "subjectAltName=IP:127.0.0.1").expect(0)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(team.folder / "../cert", team.folder / "../key")

    def proxy(path: str, headers: dict[str, str], body: bytes) -> tuple[int, str, bytes]:
        line = http.client.HTTPConnection(server.url.removeprefix("http://"))
        line.request("POST", path, body, headers)
        answer = line.getresponse()
        return answer.status, answer.headers["Content-Type"], answer.read()

    with listening(proxy, tls) as port:
        team.store = f"https://127.0.0.1:{port}"
        team.gauntlet("run").expect(2, "certificate does not verify")
        team.gauntlet("run", SSL_CERT_FILE="../cert").expect(0)
        team.store = f"https://localhost:{port}"
        team.gauntlet("run", SSL_CERT_FILE="../cert").expect(2, "certificate does not verify")
    assert server.count("results") == 2


def test_the_webhook_tells_each_cause_of_the_main_line_once(team: Project, server: Server) -> None:
    told: list[str] = []
    statuses = [500]

    def slack(_path: str, headers: dict[str, str], body: bytes) -> tuple[int, str, bytes]:
        assert headers["Content-Type"] == "application/json"
        status = statuses.pop() if statuses else 200
        told.extend([json.loads(body)["text"]] * (status == 200))
        return status, "text/plain", b"ok"

    def night(cases: str, *flags: str, news: int = 0) -> str:
        expected = len(told) + news
        commit = team.commit({"cases": cases})
        assert team.gauntlet("run", *flags).code in (0, 1)
        eventually(lambda: len(told) >= expected and (not news or server.count("notices") > 1))
        return commit

    team.matrix(LISTED, {"axes": {"mode": ["x", "y"]}}, owner="<@U123>")
    team.commit({"cases": "a b c old:always"})
    team.gauntlet("run", "--store", str(server.store)).expect(1)
    with listening(slack) as port:
        flags = ["--webhook", f"http://127.0.0.1:{port}/secret", "--url", "https://pages.example"]
        server.serve_the_project(*flags)
        night("a b c:unmerged old:always", "--pr", "5")
        first_bad = night("a:&lt;!channel> b:&lt;!channel> c old:always", news=1)
        eventually(lambda: server.count("notices") == 3)
        server.kill()
        server.start("--uploads", *flags)
        night("a:&lt;!channel> b:&lt;!channel> c:other old:always", news=1)
        night("a b c:other old:always")
        eventually(lambda: server.count("notices") == 2)
        night("a:&lt;!channel> b c:other old:always", news=1)
        for number, value in enumerate((10, 11, 10, 11, 10, 60, 61, 60, 61, 60, 400, 410, 400)):
            metric = f"<property name='gauntlet.metric.latency_ms' value='{value}'/>"
            case = f"<testcase name='k'><properties>{metric}</properties></testcase>"
            team.commit({"r.xml": f"<testsuite>{case}</testsuite>"})
            team.gauntlet("ingest", "r.xml").expect(0)
            if number == 7:
                eventually(lambda: len(told) == 4)
        eventually(lambda: len(told) == 5)
    assert told[0].startswith(f"<@U123>: *New failure* on the main line since `{first_bad[:8]}`")
    assert "`s a` in `mode=x` and 1 more cell <https://pages.example/#/test?id=" in told[0]
    assert "`s b`" in told[0] and "&lt;!channel&gt;" in told[0]
    assert ["other" in told[1], "`s a`" in told[2], "*Regression*" in told[3]] == [True] * 3
    assert "latency_ms 60 -> 4" in told[4].replace("&gt;", ">")
    assert "HTTP 500" in server.log.read_text() and "secret" not in server.log.read_text()


def test_the_webhook_ignores_dirty_runs_and_a_return_to_a_told_message(
    team: Project, server: Server
) -> None:
    told: list[str] = []

    def slack(_path: str, _headers: dict[str, str], body: bytes) -> tuple[int, str, bytes]:
        told.append(json.loads(body)["text"])
        return 200, "text/plain", b"ok"

    def night(cases: str, words: str) -> str:
        commit = team.commit({"cases": cases})
        team.gauntlet("run").expect(1)
        eventually(lambda: any(words in text for text in told))
        return commit

    team.gauntlet("run", "--store", str(server.store)).expect(0)
    with listening(slack) as port:
        server.serve_the_project("--webhook", f"http://127.0.0.1:{port}/")
        night("a:first b", "`first`")
        second = night("a:second b", "`second`")
        night("a:first b:third", "`third`")
        team.write({"cases": "a:first b:uncommitted"})
        team.gauntlet("run").expect(1)
        # A tier of its own leaves the dirty run the latest of the other.
        team.git("checkout", "-q", ".")
        case = "<testcase name='t'><failure message='last'/></testcase>"
        team.write({"r.xml": f"<testsuite>{case}</testsuite>"})
        team.gauntlet("ingest", "r.xml", "--tier", "other").expect(0)
        eventually(lambda: any("`last`" in text for text in told))
    assert len(told) == 4 and f"since `{second[:8]}`" in told[1], told


def test_the_systemd_units_name_real_flags() -> None:
    lines = subprocess.check_output("cat matrix/service/systemd/*.service", shell=True, text=True)
    commands = re.findall(r"(?m)^ExecStart=\S+/gauntlet (\w+)(.*)", lines)
    assert [name for name, _ in commands] == ["backup", "prune", "serve"]
    for name, rest in commands:
        known = subprocess.check_output([GAUNTLET, name, "--help"], text=True)
        assert all(f"{flag} " in known for flag in re.findall(r"--[\w-]+", rest))
