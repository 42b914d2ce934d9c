"""Lets pip build the wheel from a checkout or a git URL, as PEP 517 describes."""

import runpy
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip builds in a folder that it then deletes, so Bazel leaves no server, tree or link behind.
    # What was compiled stays in Gauntlet's cache.
    with tempfile.TemporaryDirectory() as scratch:
        bazel = [str(ROOT / "tools/bazel"), "--batch", f"--output_base={scratch}/bazel"]
        build = ["build", f"--symlink_prefix={scratch}/", "//engine/python:wheel"]
        # The sandbox's own /tmp would hide the toolchain of a $GAUNTLET_CACHE that is under it.
        build.append("--sandbox_add_mount_pair=/tmp")
        if subprocess.run(bazel + build, cwd=ROOT, check=False).returncode != 0:
            raise SystemExit("gauntlet: Bazel could not build the wheel; its messages are above")
        (wheel,) = Path(scratch, "bin/engine/python").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    version = runpy.run_path(str(ROOT / "tools/package/version.bzl"))["VERSION"]
    name = f"gauntlet_engine-{version}"
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as scratch:
        facts = Path(scratch, "PKG-INFO")
        facts.write_text(
            f"Metadata-Version: 2.2\nName: gauntlet-engine\nVersion: {version}\n"
            "Dynamic: Requires-Dist\nDynamic: Provides-Extra\n"
        )
        with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive:
            archive.add(facts, f"{name}/PKG-INFO")
            for file in listing.stdout.decode().split("\0")[:-1]:
                archive.add(ROOT / file, f"{name}/{file}", recursive=False)
    return f"{name}.tar.gz"
