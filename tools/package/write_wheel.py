"""Writes the wheel. The same files give the same bytes.

Usage: write_wheel.py WHEEL VERSION BINARIES SOURCE..., in the root of the checkout.
"""

import base64
import hashlib
import re
import stat
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import Any

SOURCE_ROOT = "engine/python"


def without_links_to_files(page: str) -> str:
    """The wheel has no file that its description could link to, so it names them instead."""
    return re.sub(r"!?\[([^][]*)\]\(([\w./-]+)(#[\w-]+)?\)", r"\1 (in the source: `\2`)", page)


def metadata_of(project: dict[str, Any], version: str, licences: list[str]) -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
        *(f"License-File: {name}" for name in licences),
        *(f"Requires-Dist: {need}" for need in project["dependencies"]),
    ]
    for extra, needs in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {need}; extra == "{extra}"' for need in needs]
    readme = Path(project["readme"]).read_text(encoding="utf-8")
    return "\n".join([*lines, "", without_links_to_files(readme)])


def entry_points_of(project: dict[str, Any]) -> str:
    groups = {"console_scripts": project["scripts"], **project["entry-points"]}
    return "\n".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in groups.items()
    )


def record_of(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def main(wheel: str, version: str, binaries: str, *sources: str) -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    distribution, _, tag = Path(wheel).stem.split("-", 2)
    info = f"{distribution}-{version}.dist-info"
    files = {str(Path(name).relative_to(SOURCE_ROOT)): Path(name).read_bytes() for name in sources}
    files["gauntlet/_version.py"] = f'__version__ = "{version}"\n'.encode()
    licences = {"LICENSE": Path("LICENSE").read_bytes()}
    with zipfile.ZipFile(binaries) as archive:
        for name in archive.namelist():
            into = licences if name.startswith("licenses/") else files
            into[name.removeprefix("licenses/")] = archive.read(name)
    files |= {f"{info}/licenses/{name}": text for name, text in licences.items()}
    for name, text in {
        "METADATA": metadata_of(project, version, list(licences)),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: gauntlet\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": entry_points_of(project),
    }.items():
        files[f"{info}/{name}"] = text.encode()
    records = "".join(record_of(*file) for file in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()

    with zipfile.ZipFile(wheel, "w") as archive:
        for name, contents in files.items():
            entry = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
            mode = 0o755 if contents.startswith(b"\x7fELF") else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED, compresslevel=4)


if __name__ == "__main__":
    main(*sys.argv[1:])
