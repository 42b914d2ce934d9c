"""Turns Bazel's compile actions into a compilation database that Clang's tools can use."""

import json
import subprocess
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parents[2]
GCC_ONLY = (
    "-fno-canonical-system-headers",
    "-fpch-deps",
    "-frandom-seed",
    "--param",
    "-fvect-cost-model",
    "-Wno-free-nonheap-object",
    "-Wunused-but-set-parameter",
    "-Werror",
    "-MD",
)


class Command(TypedDict):
    directory: str
    file: str
    arguments: list[str]


def bazel(*arguments: str) -> str:
    command = [
        str(ROOT / "tools/bazel"),
        *arguments,
        "--ui_event_filters=-info",
        "--noshow_progress",
    ]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def for_clang(arguments: list[str], execution_root: Path) -> list[str]:
    """The same compilation from the checkout's root, against GCC's own standard library."""
    prefix = Path(arguments[0]).parents[1]
    triple = Path(arguments[0]).name.removesuffix("-gcc")
    clang = [
        "clang++",
        "--no-default-config",
        f"--target={triple}",
        f"--gcc-toolchain={prefix}",
        f"--sysroot={prefix / triple / 'sysroot'}",
    ]
    rest = iter(arguments[1:])
    for argument in rest:
        if argument in ("-MF", "-o", "-include"):
            next(rest)
        elif argument.startswith("external/"):
            clang.append(str(execution_root.parents[1] / argument))
        elif argument.startswith("bazel-out/"):
            clang.append(str(execution_root / argument))
        elif not argument.startswith(GCC_ONLY):
            clang.append(argument)
    return clang


def write_compile_commands() -> dict[str, Command]:
    """Writes compile_commands.json, and returns its entries by source file."""
    execution_root = Path(bazel("info", "execution_root").strip())
    # Some sources include generated files.
    generators = bazel(
        "query", "kind(genrule, //... - //tools/package:all - //engine/python:all)"
    ).split()
    bazel("build", "--show_result=0", *generators)
    query = 'mnemonic("CppCompile", //...)'
    flags = ["--define=compile=file_by_file", "--output=jsonproto", "--noinclude_artifacts"]
    graph = json.loads(bazel("aquery", query, *flags))
    commands: dict[str, Command] = {}
    for action in graph["actions"]:
        arguments = action["arguments"]
        source = arguments[arguments.index("-c") + 1]
        if not source.startswith("bazel-out/"):
            commands[source] = Command(
                directory=str(ROOT), file=source, arguments=for_clang(arguments, execution_root)
            )
    (ROOT / "compile_commands.json").write_text(json.dumps(list(commands.values()), indent=1))
    return commands


if __name__ == "__main__":
    print(f"compile_commands.json: {len(write_compile_commands())} files")
