"""clang-tidy, file by file, skipping those that have passed as they are."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import ROOT, Command, write_compile_commands

INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
SETTINGS = (".clang-tidy", "tools/toolchain/locks/lint.txt", "tools/toolchain/locks/build.txt")

PLAIN_SOURCE = "matrix/base/text.cc"  # its flags are those that all files share
# Parsing these is slow, so they are parsed once. Each file still pays for a walk over all that was
# precompiled, so only tests get GoogleTest.
COMMON_HEADERS = """algorithm chrono cmath deque filesystem fstream functional iostream map memory
    mutex random set span unordered_map variant vector absl/container/flat_hash_map.h
    absl/functional/function_ref.h absl/status/status_macros.h absl/status/statusor.h
    absl/strings/str_format.h absl/strings/str_join.h absl/synchronization/mutex.h"""
TEST_HEADERS = f"{COMMON_HEADERS} gmock/gmock.h"
# libstdc++ has a member of this name, which Clang takes for its keyword in a template parsed late.
KEYWORD_FIX = "#define __is_signed __is_signed_member\n"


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


def flags_of(command: Command) -> list[str]:
    """Less the source and the optimization, which must not differ from the precompiled header's."""
    flags = command["arguments"][1:-2]
    return [flag for flag in flags if not re.match(r"-O|-f.*math|-f.*fp-|.*_FORTIFY_SOURCE", flag)]


def headers_for(command: Command) -> str:
    is_test = files_read_by(command["file"]) & {"gtest/gtest.h", "gmock/gmock.h"}
    return TEST_HEADERS if is_test else COMMON_HEADERS


def precompile(command: Command, headers: str, folder: str) -> Path:
    source = Path(tempfile.mkdtemp(dir=folder)) / "common.h"
    source.write_text(KEYWORD_FIX + "".join(f"#include <{name}>\n" for name in headers.split()))
    header = source.with_suffix(".pch")
    # A library's template is parsed only if a file uses it, which leaves less to walk over.
    templates = ["-fdelayed-template-parsing", "-fpch-instantiate-templates"]
    compiler = ["clang", *flags_of(command), "-w", *templates, "-xc++-header"]
    subprocess.run([*compiler, str(source), "-o", str(header)], cwd=ROOT, check=True)
    return header


def check(precompiled: dict[str, Path], command: Command) -> str:
    """What clang-tidy objects to; empty if nothing."""
    tidy = [
        "clang-tidy",
        "--quiet",
        command["file"],
        "--",
        *flags_of(command),
        "-include-pch",
        str(precompiled[headers_for(command)]),
    ]
    huge_pages = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # fewer page faults
    outcome = subprocess.run(
        tidy, cwd=ROOT, env=huge_pages, capture_output=True, text=True, check=False
    )
    if outcome.returncode != 0:
        return outcome.stdout or outcome.stderr or f"{command['file']}: clang-tidy failed"
    (cache_folder() / fingerprint(command)).touch()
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
    due = [commands[name] for name in sorted(sources)]
    due = [command for command in due if not (cache_folder() / fingerprint(command)).exists()]
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        precompiled = {
            headers: precompile(commands[PLAIN_SOURCE], headers, folder)
            for headers in set(map(headers_for, due))
        }
        for objection in pool.map(functools.partial(check, precompiled), due):
            if objection and objection not in reported:
                reported.add(objection)
                print(objection, flush=True)
    for name in unbuilt:
        print(f"{name}: no Bazel target compiles this file")
    return not reported and not unbuilt
