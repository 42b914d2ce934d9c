"""What is kept between processes, beside the engine's own kernels and tuning.

An entry is a file, named after a hash of its key and of the releases that made it. It holds a line
with the format's name and version, a line with the payload's SHA-256, and the payload. Anything
else counts as absent, and is replaced.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

import torch

HEADER = b"gauntlet-torch-cache 1"
MOST_ENTRIES = 20_000


def encode(payload: bytes) -> bytes:
    return b"\n".join([HEADER, hashlib.sha256(payload).hexdigest().encode(), payload])


def decode(contents: bytes) -> bytes | None:
    payload = contents.split(b"\n", 2)[-1]
    return payload if encode(payload) == contents else None


@functools.cache
def _releases() -> bytes:
    # The sources too, since a release number does not tell two builds from git apart.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    versions = f"{torch.__version__} {metadata.version('onnxscript')}"
    return hashlib.sha256(versions.encode() + sources).digest()


class DiskCache:
    def __init__(self, cache_directory: str) -> None:
        self._folder = Path(cache_directory, "torch") if cache_directory else None
        self._is_writable = True

    def get(self, key: str) -> bytes | None:
        if self._folder is None:
            return None
        try:
            return decode((self._folder / _name_of(key)).read_bytes())
        except OSError:
            return None

    def put(self, key: str, payload: bytes) -> None:
        if self._folder is None or not self._is_writable:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            _trim_once(self._folder)
            # Published by renaming, so another process never sees half of it.
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(encode(payload))
            os.replace(file.name, self._folder / _name_of(key))
        except OSError as error:
            self._is_writable = False
            warnings.warn(
                f"Gauntlet cannot cache in {self._folder}: {error.strerror}", stacklevel=1
            )


def _name_of(key: str) -> str:
    return hashlib.sha256(_releases() + key.encode(errors="backslashreplace")).hexdigest()[:32]


@functools.cache
def _trim_once(folder: Path) -> None:
    entries = list(os.scandir(folder))
    if len(entries) > MOST_ENTRIES:
        # Another process may be trimming too.
        with contextlib.suppress(FileNotFoundError):
            entries.sort(key=lambda entry: entry.stat().st_mtime)
            for entry in entries[: len(entries) // 2]:
                os.remove(entry)
