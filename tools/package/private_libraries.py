"""Lays out the wheel's two binaries with private copies of the libraries that they load.

A process may hold other builds of Abseil, protobuf, ONNX, oneDNN and libstdc++, some of them in
the global scope, as PyTorch's are. So each library gets a new file name, and each of its symbols a
new name too. Then ours never bind to theirs, nor theirs to ours.

Usage: private_libraries.py ARCHIVE BUILD_ENVIRONMENT CUDNN_FRONTEND_FOLDER GLIBC MODULE COMMAND
"""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PREFIX = "gauntlet_"
# One process must have one unwinder, and manylinux promises this library.
SYSTEM_UNWINDER = "libgcc_s.so.1"
NEWEST_UNWINDER_VERSION = (7, 0, 0)
# Compiled into the binaries, so that no library shows them.
HEADER_ONLY = re.compile(r"(cli11|cpp-httplib|nlohmann_json|cuda-nvtx-dev|nanobind)-\d")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def environment_of(file: Path) -> Path | None:
    return next((folder for folder in file.parents if (folder / "conda-meta").is_dir()), None)


def libraries_of(*binaries: Path) -> dict[str, Path]:
    """Those from a pinned environment, by the name that they are loaded under."""
    found = re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", *binaries))
    return {
        name: Path(path)
        for name, path in found
        if environment_of(Path(path)) is not None and name != SYSTEM_UNWINDER
    }


def private_name(library: str) -> str:
    return "lib" + PREFIX + library.removeprefix("lib")


class Tools:
    def __init__(self, environment: Path) -> None:
        self.patchelf = environment / "bin/patchelf"
        self.strip, self.nm = (
            environment / f"bin/x86_64-conda-linux-gnu-{name}" for name in ("strip", "nm")
        )

    def defined_symbols(self, library: Path) -> set[str]:
        rows = map(str.split, output_of(self.nm, "-DP", "--defined-only", library).splitlines())
        # The absolute ones are the names of versions.
        return {name.partition("@")[0] for name, kind, *_ in rows if kind != "A"}

    def check_system_versions(self, file: Path, glibc: tuple[int, ...]) -> None:
        newest = {"GLIBC": glibc, "GCC": NEWEST_UNWINDER_VERSION}
        needed = output_of(self.nm, "-DP", "--undefined-only", file)
        for name, library, version in re.findall(r"(\w+)@(GLIBC|GCC)_([\d.]+) U", needed):
            if tuple(map(int, version.split("."))) > newest[library]:
                sys.exit(f"{file.name} needs {name} of {library} {version}, past the wheel's tag")

    def relocate(self, source: Path, target: Path, rpath: str, edits: list[list[str]]) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        output_of(self.strip, "--strip-unneeded", "-o", target, source)
        target.chmod(0o755)
        # RPATH, unlike RUNPATH, comes before a user's LD_LIBRARY_PATH.
        output_of(self.patchelf, "--force-rpath", "--set-rpath", rpath, target)
        for flags in edits:
            output_of(self.patchelf, *flags, target)


def copy_licences(libraries: list[Path], environments: set[Path], folder: Path) -> None:
    files = {f"lib/{library.name}" for library in libraries}
    lines = set()
    folder.mkdir(parents=True)
    for environment in sorted(environments):
        for record in sorted(environment.glob("conda-meta/*.json")):
            package = json.loads(record.read_text())
            if not HEADER_ONLY.match(record.name) and files.isdisjoint(package["files"]):
                continue
            lines.add(f"{package['name']}-{package['version']}: {package.get('license')}\n")
            if (texts := environment / "licences" / record.stem).is_dir():
                shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
        if (texts := environment / "share/licenses/gcc-libs").is_dir():
            shutil.copytree(texts, folder / "gcc-runtime", dirs_exist_ok=True)
    (folder / "THIRD_PARTY.txt").write_text("".join(sorted(lines)))


def add_frontend_licence(site_packages: str, folder: Path) -> None:
    (package,) = importlib.metadata.distributions(
        name="nvidia-cudnn-frontend", path=[site_packages]
    )
    name = f"nvidia_cudnn_frontend-{package.version}"
    shutil.copytree(Path(site_packages, f"{name}.dist-info/licenses"), folder / "cudnn-frontend")
    with (folder / "THIRD_PARTY.txt").open("a") as listing:
        listing.write(f"{name}: {package.metadata['License']}\n")


def lay_out(root: Path, environment: Path, glibc: str, module: Path, command: Path) -> None:
    tools = Tools(environment)
    libraries = libraries_of(module, command)
    # The command has a process of its own, so the libraries that only it loads keep their symbols.
    symbols = set().union(*map(tools.defined_symbols, libraries_of(module).values()))
    table = root / "symbols.txt"
    table.write_text("".join(f"{name} {PREFIX}{name}\n" for name in sorted(symbols)))
    needed = [word for name in libraries for word in ("--replace-needed", name, private_name(name))]

    def relocate(source: Path, target: str, rpath: str, soname: str = "") -> None:
        tools.check_system_versions(source, tuple(map(int, glibc.split("."))))
        edits = [needed, ["--rename-dynamic-symbols", str(table)]]
        edits += [["--set-soname", soname]] if soname else []
        tools.relocate(source, root / "gauntlet" / target, rpath, edits)

    jobs = [
        (module, module.name, "$ORIGIN/lib", ""),
        (command, "bin/gauntlet", "$ORIGIN/../lib", ""),
    ]
    for name, path in libraries.items():
        jobs.append((path, f"lib/{private_name(name)}", "$ORIGIN", private_name(name)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: relocate(*job), jobs))
    table.unlink()
    owners = {environment_of(path) or environment for path in libraries.values()}
    copy_licences(list(libraries.values()), {*owners, Path(sys.prefix)}, root / "licenses")


def main(
    archive: str, environment: str, frontend: str, glibc: str, module: str, command: str
) -> None:
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(archive, "w") as files:
        root = Path(scratch)
        lay_out(root, Path(environment), glibc, Path(module), Path(command))
        add_frontend_licence(frontend, root / "licenses")
        for file in sorted(filter(Path.is_file, root.rglob("*"))):
            entry = zipfile.ZipInfo(str(file.relative_to(root)))
            entry.external_attr = file.stat().st_mode << 16
            files.writestr(entry, file.read_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
