"""Makes a storage copy-on-write with no other owner, so that a write shows and copies nothing.

PyTorch 2.13 gives such a storage a hook, which runs before the next write. Resizing replaces the
memory but leaves the hook, which then fails at every write. So ours takes its place, and calls it
only while the memory is the marked one. Each way of marking is first tried on a tensor of our own.
"""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch

from gauntlet import _native

is_marked = torch._C._is_cow_tensor


def mark(tensor: torch.Tensor) -> bool:
    """False if a write to it would not show."""
    way, storage = _safe_way(), tensor.untyped_storage()
    # A storage that NumPy or another process can write to is no longer resizable, or is shared.
    if way is None or not storage.resizable() or (tensor.is_cpu and storage.is_shared()):
        return False
    try:
        if not is_marked(tensor):
            # This runs a hook that a resize has left.
            storage.data_ptr()
        way(tensor)
    except RuntimeError:
        return False
    return is_marked(tensor)


def _mark_plainly(tensor: torch.Tensor) -> None:
    torch._lazy_clone(tensor.detach())


def _mark_with_guard(tensor: torch.Tensor) -> None:
    hook = function_in("libc10.so", "_ZN3c104impl3cow15materialize_cowEPNS_11StorageImplE")
    _mark_plainly(tensor)
    _native.guard_mark(tensor.untyped_storage()._cdata, hook, _deleter())


def _deleter() -> int:
    return function_in("libc10.so", "_ZN3c104impl3cow11cow_deleterEPv")


@functools.cache
def function_in(library: str, name: str) -> int:
    """Its address, in one of PyTorch's libraries. Raises OSError or AttributeError if absent."""
    loaded = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / library))
    return ctypes.cast(loaded[name], ctypes.c_void_p).value or 0


def snapshot(versions: Sequence[int | None], marked: Iterable[torch.Tensor]) -> _native.Snapshot:
    storages = [tensor.untyped_storage()._cdata for tensor in marked]
    return _native.Snapshot(versions, storages, _deleter() if storages else 0)


@functools.cache
def _safe_way() -> Callable[[torch.Tensor], None] | None:
    for way in (_mark_plainly, _mark_with_guard):
        with contextlib.suppress(RuntimeError, OSError, AttributeError):
            written, resized = (torch.ones(1, device="cpu") for _ in range(2))
            way(written)
            way(resized)
            before = snapshot([], [written])
            is_seen = before.holds(())
            written.zero_()
            resized.resize_(64).zero_()
            if is_seen and not before.holds(()) and not is_marked(written):
                return way
    return None
