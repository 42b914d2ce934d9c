"""Tells Gauntlet which tests pytest has, and when each starts and ends. PYTEST_DONT_REWRITE

Gauntlet writes this file to a job's scratch folder and loads it through PYTEST_PLUGINS. It appends
one JSON object a line to `events` beside it, which pytest_adapter.cc reads. Under pytest-xdist each
worker reports its own tests, and the controller only the workers that die.

It runs in the user's Python, so it needs only Python 3.7 and pytest 6.
"""

from __future__ import annotations

import ast
import dataclasses
import difflib
import faulthandler
import hashlib
import json
import linecache
import os
import re
import signal
import sys
import textwrap
import time
from collections import defaultdict
from itertools import islice
from traceback import format_exception, format_exception_only, walk_stack
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.junitxml import LogXML, bin_xml_escape, mangle_test_address

if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

FOLDER = os.path.dirname(os.path.abspath(__file__))
LONGEST_TEXT = 16 << 10
MOST_DIFFERENCES = 100
FRAMEWORK_FILE = re.compile(r"[/\\](_pytest|pluggy|unittest|asyncio|pytest_\w+)[/\\.]|contextlib")
SANITIZER_HINT = re.compile("Sanitizer|runtime error: | SUMMARY: ")

# Bound now, because tests patch these.
write, encode, getpid = os.write, json.JSONEncoder().encode, os.getpid


def shortened(text: str) -> str:
    if len(text) <= LONGEST_TEXT and text.isascii():
        return text
    half = LONGEST_TEXT // 2
    text = text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


def statement_of(entry: Any) -> str:
    """The source of a traceback's statement, without its layout and comments."""
    path, line = str(entry.path), linecache.getline(str(entry.path), entry.lineno + 1).strip()
    try:
        text = ast.unparse(ast.parse(textwrap.dedent(str(entry.statement))))
    except Exception:  # There is no source, or it is only the head of a `with` or an `if`.
        text = line
    # Tells `assert step()` from the same words further up in the function.
    above = range(entry.frame.code.firstlineno + 1, entry.lineno + 1)
    twins = sum(linecache.getline(path, number).strip() == line for number in above)
    return f"{text} (number {twins + 1})" if twins and line else text


def failing_statements(item: Any, excinfo: Any) -> str:
    """The statements of the test and its helpers, but not those of the code under test."""
    entries = [entry for entry in excinfo.traceback if not FRAMEWORK_FILE.search(str(entry.path))]
    own_file = str(getattr(item, "path", None) or item.fspath)
    own = [entry for entry in entries if str(entry.path) == own_file] or entries[:1]
    return "\n".join(statement_of(entry) for entry in own[:20])


def members_of(error: BaseException) -> str:
    """The messages within an exception group, which itself only counts them."""
    if not any(base.__name__ == "BaseExceptionGroup" for base in type(error).__mro__):
        return ""
    return "".join(
        f"\n{format_exception_only(type(one), one)[-1].rstrip()}{members_of(one)}"
        for one in getattr(error, "exceptions", ())
    )


def causes_of(error: BaseException) -> str:
    """What `raise ... from` has wrapped, often in words that fit any cause."""
    causes: list[BaseException] = []
    while error.__cause__ is not None and len(causes) < 5:
        error = error.__cause__
        causes.append(error)
    return "".join(f"\nfrom {format_exception_only(type(one), one)[-1].rstrip()}" for one in causes)


def differences(left: Any, right: Any, place: str = "") -> Iterator[str]:
    """Where two values differ, in a fixed order: "['sizes'][2]: 7 != 0".

    pytest's own account is cut short unless CI is set, and has the items of a dict or a set in
    another order in each process. Values that are not made of parts give nothing.
    """

    def both(*types: type) -> bool:
        return isinstance(left, types) and isinstance(right, types)

    parts: list[tuple[str, Any, Any]] = []
    if both(set, frozenset):
        yield f"{place} only left: {sorted(map(repr, left - right))}".strip()
        yield f"{place} only right: {sorted(map(repr, right - left))}".strip()
    elif both(dict):
        if left.keys() != right.keys():
            yield from differences(set(left), set(right), f"{place} keys")
        shared = sorted((key for key in left if key in right), key=repr)
        parts = [(f"[{key!r}]", left[key], right[key]) for key in shared]
    elif both(list) or both(tuple):
        if len(left) != len(right):
            yield f"{place} length: {len(left)} != {len(right)}".strip()
        parts = [(f"[{i}]", left[i], right[i]) for i in range(min(len(left), len(right)))]
        shorter = len(parts)
        yield from (f"{place}[{shorter}:]: {x!r}" for x in (*left[shorter:], *right[shorter:]))
    elif type(left) is type(right) and dataclasses.is_dataclass(left):
        names = [field.name for field in dataclasses.fields(left) if field.compare]
        parts = [(f".{name}", getattr(left, name), getattr(right, name)) for name in names]
    elif both(str) and "\n" in left + right:
        lines = difflib.unified_diff(left.split("\n"), right.split("\n"), n=0, lineterm="")
        yield from (f"{place} {line}".strip() for line in islice(lines, 2, None) if line[0] != "@")
    elif place or both(str):
        yield f"{place or 'text'}: {left!r} != {right!r}"
    for name, one, other in parts:
        if one is not other and one != other:
            yield from differences(one, other, place + name)


def with_differences(message: str, lines: list[str]) -> str:
    """Puts them in place of pytest's account, and of its summary if that is cut short."""
    summary = re.search(r"(?m)^assert .*", message)
    if summary is None or not lines:
        return message
    kept = [] if "..." in summary[0] else [summary[0]]
    return message[: summary.start()] + "\n".join(kept + lines)


def essence_of(excinfo: Any, longrepr: Any) -> str:
    """What a failure says, without its traceback."""
    if hasattr(longrepr, "reprcrash") or excinfo.typename == "FixtureLookupError":
        words = re.sub(r"^[\w.]+: ", "", excinfo.exconly(), count=1)
        return words + members_of(excinfo.value) + causes_of(excinfo.value)
    # A doctest, or a plug-in's own kind of test, explains itself only in its report. A doctest's
    # starts with numbered lines, of which only the last is about the failure.
    return re.sub(r"(?m)^(?:\d{3,} .*\n)*\d{3,} ", "", str(longrepr))


def subtest_of(report: Any) -> str | None:
    context = getattr(report, "context", None)
    if not hasattr(context, "kwargs"):
        return None
    assert context is not None
    words = [] if context.msg is None else [str(context.msg)]
    return ", ".join(words + [f"{name}={value}" for name, value in context.kwargs.items()])


def message_of(report: Any) -> str:
    """The text that pytest's JUnit report has for it, so that the two compare."""
    crash = getattr(report.longrepr, "reprcrash", None)
    head = getattr(report.longrepr, "errorstring", None) if crash is None else crash.message
    if head is None:
        return str(report.longrepr)
    if crash is None:  # A fixture was not found, and the rest lists those that there are.
        head = head.partition("\n")[0]
    if report.when != "call":
        head = f'failed on {report.when} with "{head}"'
    return f"{head}\n{report.longrepr}"


class Outcome:
    """One attempt at a test, gathered from the reports of its phases and subtests."""

    def __init__(self) -> None:
        self.case: dict[str, Any] = {"status": "passed", "seconds": 0.0}
        self.last: Any = None
        self.retried = False

    def add(self, report: Any) -> None:
        subtest = subtest_of(report)
        if subtest is None:
            self.last = report
            self.case["seconds"] += report.duration
        self.retried |= report.outcome in ("rerun", "retried")
        if report.failed or report.outcome in ("rerun", "retried"):
            self.fail(report, subtest)
        elif report.skipped and subtest is None and self.case["status"] == "passed":
            self.skip(report)

    def fail(self, report: Any, subtest: str | None) -> None:
        symptom = getattr(report, "gauntlet_symptom", None)
        failed_before = self.case["status"] == "failed"
        if failed_before and symptom is None:
            return  # pytest only adds that the test "contains 1 failed subtest".
        message = message_of(report)
        if subtest is not None:
            message = f"subtest {subtest}: {message}"
        if failed_before:
            message = f"{self.case['message']}\n{message}"
        self.case.update(status="failed", message=shortened(message))
        symptom = dict(symptom or {"kind": "failure", "message": shortened(str(report.longrepr))})
        symptom.update(phase=report.when, subtest=shortened(subtest or ""))
        self.case.setdefault("symptoms", []).append(symptom)
        # pytest-forked reports a crash without a phase, and pytest-timeout a hang in these words.
        timed_out = symptom["kind"] == "Failed" and symptom["message"].startswith("Timeout ")
        if report.when == "???" or timed_out:
            self.case["fatal"] = True

    def skip(self, report: Any) -> None:
        if hasattr(report, "wasxfail"):
            reason = re.sub("^reason: ", "", report.wasxfail)
            status = "skipped" if reason.startswith("[NOTRUN]") else "xfail"
        else:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
            reason, status = re.sub("^Skipped: ", "", str(why)), "skipped"
        self.case.update(status=status, message=shortened(reason))

    def finish(self) -> dict[str, Any]:
        if self.last is None:
            return self.case
        if self.last.user_properties:
            self.case["properties"] = {
                shortened(str(name)): shortened(str(value))
                for name, value in self.last.user_properties
            }
        if self.last.sections:
            log = "".join(f"--- {title} ---\n{text}\n" for title, text in self.last.sections)
            hint = SANITIZER_HINT.search(log)
            if hint and len(log) > LONGEST_TEXT:
                log = log[log.rfind("\n", 0, hint.start()) + 1 :]
            if hint or self.case["status"] == "failed":
                self.case["log"] = shortened(log)
        return self.case


class Reporter:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.events = os.open(f"{FOLDER}/events", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.asks = os.path.exists(f"{FOLDER}/ask")
        self.junit: Any = None
        self.suite_properties = 0
        self.runs_tests = True
        self.outcomes: dict[str, Outcome] = defaultdict(Outcome)
        # The failed comparisons of the latest assert, and its code and line.
        self.differences: list[str] = []
        self.compared_at: Any = None
        self.dead_workers: list[Any] = []  # that pytest-xdist has blamed on no test

    def send(self, event: str, **fields: Any) -> None:
        line = (encode({"event": event, **fields}) + "\n").encode()
        while line:
            line = line[write(self.events, line) :]

    def identity(self, nodeid: str) -> dict[str, str]:
        """The names that pytest's JUnit report gives a test, which stored history goes by."""
        *owners, name = mangle_test_address(nodeid)
        prefix = getattr(self.config.option, "junitprefix", None)
        owner = ".".join([prefix, *owners] if prefix else owners)
        return {"path": shortened(owner), "name": bin_xml_escape(name)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        plugins = self.config.pluginmanager
        self.runs_tests = not plugins.has_plugin("dsession")
        self.junit = next((one for one in plugins.get_plugins() if isinstance(one, LogXML)), None)
        if self.junit is not None:
            # Under the default family, record_property warns, and that can be an error.
            self.junit.family = "xunit1"
        suite = self.config.getini("junit_suite_name") if plugins.has_plugin("junitxml") else ""
        self.send("session", suite=suite, report=self.junit.logfile if self.junit else "")
        if self.runs_tests:
            leave_the_environment()
            dump_stack_when_dying()
            capture_into_named_files(plugins.get_plugin("capturemanager"))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        if (yield).excinfo is not None:
            return
        keys = [item.nodeid for item in items]
        listing = hashlib.sha256(encode(sorted(keys)).encode()).hexdigest()[:16]
        if getattr(self.config, "workerinput", None) is None or is_first_to_claim(listing):
            tests = [{"key": shortened(key), **self.identity(key)} for key in keys]
            self.send("listed", listing=listing, tests=tests)
        if self.asks:
            chosen = set(wait_for_answer(listing))
            others = [item for item in items if shortened(item.nodeid) not in chosen]
            items[:] = [item for item in items if shortened(item.nodeid) in chosen]
            self.config.hook.pytest_deselected(items=others)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            words = "collection failure" if report.failed else "collection skipped"
            message = shortened(f"{words}\n{report.longrepr}")
            case = {"status": report.outcome, "message": message, **self.identity(report.nodeid)}
            self.send("unlisted", case=case)

    def send_own_failure(self, message: str, fatal: bool = False) -> None:
        case = {"status": "failed", "message": shortened(message), "fatal": fatal}
        self.send("unlisted", case={**case, "path": "pytest", "name": "internal"})

    def pytest_internalerror(self, excrepr: Any) -> None:
        self.send_own_failure(f"internal error\n{excrepr}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: Any) -> None:
        if error:
            self.dead_workers.append(node)

    def report_uncaught_error(self) -> None:
        """One in a hook at the session's end gives status 1, as failed tests do."""
        show = sys.excepthook

        def report(kind: Any, error: Any, traceback: Any) -> None:
            if kind is not KeyboardInterrupt:
                words = format_exception_only(kind, error)[-1]
                stack = "".join(format_exception(kind, error, traceback))
                self.send_own_failure(f"error after the last test: {words}{stack}", fatal=True)
            show(kind, error, traceback)

        sys.excepthook = report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self.runs_tests:
            self.send("started", key=shortened(nodeid), pid=getpid())

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        callers = ((frame.f_code, line) for frame, line in walk_stack(sys._getframe(1)))
        place = next((at for at in callers if not FRAMEWORK_FILE.search(at[0].co_filename)), None)
        if place != self.compared_at:
            self.compared_at, self.differences = place, []
        if op == "==" or isinstance(left, (set, frozenset)):
            try:
                self.differences += list(islice(differences(left, right), MOST_DIFFERENCES))
            except Exception:  # Parts such as arrays have no plain `!=`. pytest's account stays.
                self.differences = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        made = yield
        compared_at, self.compared_at = self.compared_at, None
        if call.excinfo is None or made.excinfo is not None or not made.get_result().failed:
            return
        message = essence_of(call.excinfo, made.get_result().longrepr)
        raiser = call.excinfo.traceback[-1]
        if compared_at == (raiser.frame.code.raw, raiser.lineno + 1):
            message = with_differences(message, self.differences)
        made.get_result().gauntlet_symptom = {
            "kind": call.excinfo.typename,
            "statement": shortened(failing_statements(item, call.excinfo)),
            "message": shortened(message),
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if not self.runs_tests:
            if report.when == "???":
                self.send("lost", key=shortened(report.nodeid))
                del self.dead_workers[-1:]
            return
        if report.when == "setup" and self.outcomes[report.nodeid].retried:
            self.pytest_runtest_logfinish(report.nodeid)
        self.outcomes[report.nodeid].add(report)
        # record_xml_attribute can rename a test.
        may_rename = report.when == "call" and self.junit
        node = may_rename and self.junit.node_reporters.get((report.nodeid, None))
        if node and (node.attrs.keys() & {"name", "classname"}):
            names = {"name": node.attrs.get("name"), "path": node.attrs.get("classname")}
            self.outcomes[report.nodeid].case.update({k: str(v) for k, v in names.items() if v})

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        outcome = self.outcomes.pop(nodeid, None)
        if outcome is None:
            return
        self.send_suite_properties()
        self.send("ended", key=shortened(nodeid), case=outcome.finish())

    def send_suite_properties(self) -> None:
        if self.junit is not None and len(self.junit.global_properties) > self.suite_properties:
            self.suite_properties = len(self.junit.global_properties)
            self.send("properties", properties=dict(self.junit.global_properties))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, None]:
        self.report_uncaught_error()
        if self.dead_workers:
            self.send_own_failure("a pytest-xdist worker died outside any test", fatal=True)
        yield
        self.send_suite_properties()
        # A plug-in that runs tests its own way may report them without ever finishing them.
        for nodeid, outcome in list(self.outcomes.items()):
            if outcome.last is not None and outcome.last.when == "teardown":
                self.pytest_runtest_logfinish(nodeid)


def leave_the_environment() -> None:
    """Keeps a pytest that a test starts from reporting its tests as this one's."""
    for variable, separator, own in (
        ("PYTEST_PLUGINS", ",", __name__),
        ("PYTHONPATH", os.pathsep, FOLDER),
    ):
        rest = [part for part in os.environ.pop(variable, own).split(separator) if part != own]
        if rest:
            os.environ[variable] = separator.join(rest)


def dump_stack_when_dying() -> None:
    """Gauntlet ends a test that hangs with SIGTERM."""
    stack = os.open(f"{FOLDER}/stack-{getpid()}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    faulthandler.enable(stack)
    faulthandler.register(signal.SIGTERM, stack, chain=True)
    os.register_at_fork(after_in_child=lambda: faulthandler.unregister(signal.SIGTERM))


def capture_into_named_files(manager: Any) -> None:
    """pytest's own have no names, so a crash would take the test's last words with it."""
    for stream in ("out", "err"):
        capture: Any = getattr(getattr(manager, "_global_capturing", None), stream, None)
        if hasattr(capture, "targetfd_save") and hasattr(capture, "tmpfile"):
            named = os.open(f"{FOLDER}/std{stream}-{getpid()}", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
            os.dup2(named, capture.tmpfile.fileno(), inheritable=False)
            os.close(named)


def is_first_to_claim(listing: str) -> bool:
    try:
        os.close(os.open(f"{FOLDER}/{listing}.claimed", os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def wait_for_answer(listing: str) -> Any:
    """The keys of the tests to run. Gauntlet ends this process if it will not answer."""
    path = f"{FOLDER}/{listing}.answer"
    while not os.path.exists(path):
        time.sleep(0.005)
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def pytest_configure(config: Any) -> None:
    config.pluginmanager.register(Reporter(config), "gauntlet-reporter")
