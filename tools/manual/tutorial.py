"""Follows a tutorial in the current folder, and fails where it does not go as the page says.

Usage: tutorial.py PAGE

A block whose first line is a comment with a file's name is written to that file. In a `console`
block, each line after "$ " is a command, which must succeed unless it ends in "# exits with 1".
The lines below it must be among those that it prints, in order, but for numbers and spacing.
"..." stands for any text.
"""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

# Which cell is the fastest, and which test reaches a mutant first, depend on the machine.
TIMED = re.compile(r"the fastest cell|^  (flags|again):|^    caught by ")
NUMBER = re.compile(r"\b[0-9a-f]{8}\b|(?<![\w=.-])\d+(\.\d+)?(e[-+]\d+)?")


class StumbleError(Exception):
    pass


@dataclass
class Step:
    command: str
    shown: list[str]


def steps_of(page: str) -> Iterator[Step]:
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page):
        if file := re.match(r"# ([\w-]+\.\w+)\n", block):
            yield Step(f"printf %s {shlex.quote(block)} >{file[1]}", [])
        elif language == "console":
            for part in re.split(r"(?m)^\$ ", block)[1:]:
                command, *shown = part.splitlines()
                yield Step(command, shown)


def masked(line: str) -> str:
    return " ".join(NUMBER.sub("N", line).split())


def check(step: Step, status: int, output: str) -> None:
    if status != step.command.endswith("# exits with 1"):
        raise StumbleError(f"{step.command}\nexited with {status}:\n{output}")
    printed = map(masked, output.splitlines())
    for line in step.shown:
        if line.strip() in ("", "...") or TIMED.search(line):
            continue
        pattern = ".*".join(map(re.escape, masked(line).split("...")))
        if not any(re.fullmatch(pattern, each) for each in printed):
            raise StumbleError(f"{step.command}\ndid not print\n{line}\nbut:\n{output}")


def script_of(steps: list[Step], logs: Path, port: int) -> str:
    """One shell runs all steps, so that `cd` and `export` last. Each has a log and a status."""
    lines = []
    for number, step in enumerate(steps):
        log = shlex.quote(f"{logs}/{number}")
        lines.append(f"{{ {step.command}\n}} >{log}.log 2>&1; echo $? >{log}.status")
        if step.command.endswith("&"):  # A person would see the server start before typing on.
            lines.append(f"until : </dev/tcp/127.0.0.1/{port}; do kill -0 $! && sleep 0.1 || break")
            lines.append("done 2>/dev/null")
    return "\n".join(lines)


def follow(page: str, folder: Path, environment: Mapping[str, str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    steps = list(steps_of(re.sub(r"(?<=[: ])8080\b", str(port), page)))
    if not steps:
        raise StumbleError("the page has no commands")
    with TemporaryDirectory() as logs:
        shell = subprocess.Popen(
            ["bash", "-c", script_of(steps, Path(logs), port)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            shell.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
        for number, step in enumerate(steps):
            status = int(Path(logs, f"{number}.status").read_text())
            check(step, status, Path(logs, f"{number}.log").read_text())


if __name__ == "__main__":
    try:
        follow(Path(sys.argv[1]).read_text(), Path.cwd(), os.environ)
    except StumbleError as error:
        sys.exit(f"{sys.argv[1]}: {error}")
    print(f"{sys.argv[1]} goes as it says")
