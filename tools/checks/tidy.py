"""clang-tidy, file by file, skipping those that have passed as they are."""

import functools
import hashlib
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import ROOT, Command, write_compile_commands

INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
SETTINGS = (".clang-tidy", "tools/toolchain/locks/lint.txt", "tools/toolchain/locks/build.txt")


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GAUNTLET_CACHE") or home / "gauntlet") / "clang-tidy"


@functools.cache
def text_of(name: str) -> str:
    """Empty for a library's header, which the lock files stand for."""
    for folder in (ROOT, ROOT / "bazel-bin"):
        if (folder / name).is_file():
            return (folder / name).read_text()
    return ""


def files_read_by(source: str) -> set[str]:
    found: set[str] = set()
    waiting = [source]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found.add(name)
            waiting += INCLUDE.findall(text_of(name))
    return found


def fingerprint(command: Command) -> str:
    # Without absolute paths, so that every checkout shares the cache.
    flags = [argument for argument in command["arguments"] if not argument.startswith("/")]
    texts = [text_of(name) for name in (*SETTINGS, *sorted(files_read_by(command["file"])))]
    return hashlib.sha256("\0".join(flags + texts).encode()).hexdigest()


def check(command: Command) -> str:
    """What clang-tidy objects to; empty if nothing."""
    passed = cache_folder() / fingerprint(command)
    if passed.exists():
        return ""
    tidy = ["clang-tidy", "--quiet", command["file"], "--", *command["arguments"][1:-2]]
    outcome = subprocess.run(tidy, cwd=ROOT, capture_output=True, text=True, check=False)
    if outcome.returncode != 0:
        return outcome.stdout or outcome.stderr or f"{command['file']}: clang-tidy failed"
    passed.touch()
    return ""


def run_clang_tidy(files: list[str]) -> bool:
    """Checks the given sources, and each given header through a source that includes it."""
    commands = write_compile_commands()
    sources = {name for name in files if name in commands}
    unbuilt = [name for name in files if name.endswith(".cc") and name not in commands]
    for header in (name for name in files if name.endswith(".h")):
        if not any(header in files_read_by(source) for source in sources):
            sources.update([name for name in commands if header in files_read_by(name)][:1])
    cache_folder().mkdir(parents=True, exist_ok=True)
    reported: set[str] = set()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for objection in pool.map(check, [commands[name] for name in sorted(sources)]):
            if objection and objection not in reported:
                reported.add(objection)
                print(objection, flush=True)
    for name in unbuilt:
        print(f"{name}: no Bazel target compiles this file")
    return not reported and not unbuilt
