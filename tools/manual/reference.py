"""Makes the manual's generated pages from the command's help, the matrix's schema and comments.

Usage: reference.py GAUNTLET, at the root of a checkout. tools/manual/generate does that.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SCHEMA = Path("matrix/gauntlet.schema.json")
# In --help, a description starts in this column. A longer name has a line to itself.
HELP_COLUMN = 30

# Users need the rules that these files open with, and the package has no sources.
QUOTED = {
    "The same failure": "matrix/history/sameness.cc",
    "Weaker matrix files": "matrix/gate/rule_changes.cc",
    "JUnit XML": "matrix/formats/junit_reader.cc",
    "Bazel's build events": "matrix/formats/build_events.cc",
    "Merging results": "matrix/store/merge.h",
    "Ignored files in a bundle": "matrix/remote/bundle_files.cc",
    "The engine's limit": "engine/check/judge_engine.cc",
    "Huge values": "engine/compare/dwarfing.cc",
    "Small values": "engine/check/small_values.cc",
    "The search of quant=auto": "engine/tune/quantization_tuner.cc",
    "Finding the logits": "engine/state/find_logits.cc",
    "Interpreted instructions": "suites/instructions/form.h",
    "Interpreted plans": "suites/harness/both_ways.cc",
}

Schema = dict[str, Any]


def table(heading: str, rows: list[tuple[str, str]]) -> str:
    cells = [[text.replace("|", "\\|") for text in row] for row in rows]
    lines = "".join(f"| {name} | {meaning} |\n" for name, meaning in cells)
    return f"| {heading} | Meaning |\n|---|---|\n{lines}" if rows else ""


def help_of(gauntlet: Path, *command: str) -> str:
    return subprocess.check_output([gauntlet, *command, "--help"], text=True)


def sections_of(help_text: str) -> dict[str, list[tuple[str, str]]]:
    """The names and descriptions under each heading, such as "OPTIONS:"."""
    sections: dict[str, list[tuple[str, str]]] = {}
    for heading, body in re.findall(r"(?m)^(\w[\w ]*):\n((?: .*\n)+)", help_text):
        entries = sections[heading] = []
        for line in body.splitlines():
            name, text = line[:HELP_COLUMN], line[HELP_COLUMN:]
            if name.strip() and line.endswith(" "):
                name, text = line, ""
            if name.strip():
                entries.append((" ".join(name.split()), text))
            else:
                entries[-1] = (entries[-1][0], f"{entries[-1][1]} {text}".strip())
    return sections


def flag_row(name: str, text: str) -> tuple[str, str]:
    if " REQUIRED" in name:
        name, text = name.replace(" REQUIRED", ""), f"{text}. Required"
    if default := re.search(r" \[([^ \]]+)\]$", name):
        name, text = name[: default.start()], f"{text}. Default: `{default[1]}`"
    return f"`{name}`", f"{text}."


def command_section(gauntlet: Path, name: str, summary: str) -> str:
    text = help_of(gauntlet, name)
    usage = re.findall(r"(?m)^gauntlet .*", text)[0]
    example = " ".join(text.partition("Example:")[2].split())
    entries = [entry for section in sections_of(text).values() for entry in section]
    rows = [flag_row(*entry) for entry in entries if "--help" not in entry[0]]
    return (
        f"## {name}\n\n{summary}.\n\n```text\n{usage}\n```\n\n"
        f"{table('Argument', rows)}\nExample: `{example}`\n"
    )


def commands_page(gauntlet: Path) -> str:
    overview = help_of(gauntlet)
    groups = sections_of(overview)
    del groups["OPTIONS"]
    commands = sorted(command for group in groups.values() for command in group)
    links = {
        group: ", ".join(f"[{name}](#{name})" for name, _ in members)
        for group, members in groups.items()
    }
    return "\n".join(
        [
            "# Commands\n",
            "`tools/manual/generate` writes this page from each command's `--help`.\n",
            "".join(f"- {group}: {names}\n" for group, names in links.items()),
            overview[overview.index("Exit codes") :].strip() + "\n",
            *[command_section(gauntlet, *command) for command in commands],
        ]
    )


def entry_of(schema: Schema) -> Schema | None:
    """The object with fixed keys that a list, a map or a choice holds, if there is one."""
    if "properties" in schema:
        return schema
    inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", [])]
    entries = (entry_of(each) for each in inner if isinstance(each, dict))
    return next(filter(None, entries), None)


def key_row(name: str, key: Schema, is_required: bool) -> tuple[str, str]:
    if "description" not in key:
        raise ValueError(f"{SCHEMA}: the key '{name}' has no description")
    parts = [key["description"]]
    if "enum" in key:
        parts.append("One of " + ", ".join(f"`{value}`" for value in key["enum"]) + ".")
    if "maximum" in key:
        parts.append(f"From {key['minimum']} to {key['maximum']:,}.")
    if is_required:
        parts.append("Required.")
    return f"`{name}`", " ".join(parts)


def key_sections(title: str, entry: Schema) -> Iterator[str]:
    keys, required = entry["properties"], entry.get("required", [])
    rows = [key_row(name, key, name in required) for name, key in keys.items()]
    yield f"## {title}\n\n{table('Key', rows)}"
    for name, key in keys.items():
        if inner := entry_of(key):
            yield from key_sections(name, inner)


def keys_page(schema: Schema) -> str:
    return "\n".join(
        [
            "# Keys of the matrix file\n",
            "`tools/manual/generate` writes this page from the file's schema. "
            "[The matrix file](matrix-file.md) has an example,\nconditions and placeholders.\n",
            *key_sections("Top level", schema),
        ]
    )


def rules_page() -> str:
    parts = [
        "# Exact rules\n",
        "These are the details that other pages link to. "
        "`tools/manual/generate` copies each from the comment that opens its source file.\n",
    ]
    for title, file in QUOTED.items():
        comment = re.match(r"(?://.*\n)+", Path(file).read_text())
        if not comment:
            raise ValueError(f"{file} does not open with a comment")
        text = re.sub(r"(?m)^// ?", "", comment[0])
        parts.append(f"## {title}\n\nFrom `{file}`:\n\n```text\n{text}```\n")
    return "\n".join(parts)


def pages(gauntlet: Path) -> dict[Path, str]:
    return {
        Path("docs/commands.md"): commands_page(gauntlet),
        Path("docs/exact-rules.md"): rules_page(),
        Path("docs/matrix-keys.md"): keys_page(json.loads(SCHEMA.read_text())),
    }


if __name__ == "__main__":
    for path, page in pages(Path(sys.argv[1])).items():
        path.write_text(page)
