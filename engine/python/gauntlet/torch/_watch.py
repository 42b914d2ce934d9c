"""Notices that a weight has changed, without reading it at each call.

A tensor's version counts most writes, but not those through `.data`, and inference tensors have
none. So a weight's storage is also made copy-on-write, with no other owner. Any write then clears
that mark, and copies nothing. Merely taking the address clears it too, so a checksum decides.

Memory that others can write to, such as NumPy's, a mapped file's or another process's, cannot be
marked. Such a weight's checksum is taken at each call.
"""

import contextlib
import itertools
import struct
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import torch
from torch.utils._python_dispatch import _disable_current_modes

from gauntlet import _native
from gauntlet.torch._marks import function_in, is_marked, mark, snapshot

_WORDS_AT_ONCE = 1 << 22
_storage_address = torch._C._data_address


@dataclass
class _Seen:
    """One tensor's part of a storage, when it was last read."""

    version: int | None
    checksum: int
    revision: int
    is_stale: bool = False


@dataclass
class _Storage:
    is_marked: bool = False
    parts: dict[object, _Seen] = field(default_factory=dict)


_lock = threading.RLock()
_revisions = itertools.count(1)
# By storage, since several tensors and graphs may share one. A weak reference to a tensor would
# also keep `Module.to` from swapping its insides.
_storages: weakref.WeakKeyDictionary[torch.UntypedStorage, _Storage] = weakref.WeakKeyDictionary()
# How often a mark has been set again. A graph that did not see it cleared learns of that by this.
_renewals = 0


def address_of(tensor: torch.Tensor) -> int:
    """Unlike `data_ptr`, this leaves the mark."""
    return _storage_address(tensor) + tensor.storage_offset() * tensor.element_size()


def _reader_of_addresses() -> Callable[[tuple[torch.Tensor, ...]], Hashable]:
    """The native one, if it works on a tensor of our own."""
    with contextlib.suppress(RuntimeError, OSError, AttributeError, TypeError):
        with _disable_current_modes():
            example = torch.empty(2, device="cpu")[1:]
        function = function_in("libtorch_cpu.so", "torch_get_const_data_ptr")
        read = _native.Addresses(function, example, example._cdata).of
        if read((example,)) == struct.pack("P", address_of(example)):
            return read
    return lambda tensors: tuple(map(address_of, tensors))


# Where some tensors are. Dynamo's guards see to their types and shapes.
key_of = _reader_of_addresses()


def _storage_of(tensor: torch.Tensor) -> _Storage:
    return _storages.setdefault(tensor.untyped_storage(), _Storage())


def _place_of(tensor: torch.Tensor) -> object:
    return address_of(tensor), tensor.shape, tensor.stride(), tensor.dtype


def _version_of(tensor: torch.Tensor) -> int | None:
    return None if tensor.is_inference() else tensor._version


def _mark(tensor: torch.Tensor, storage: _Storage) -> None:
    global _renewals
    if storage.is_marked and is_marked(tensor):
        return
    _renewals += storage.is_marked
    for seen in storage.parts.values():
        seen.is_stale = True
    storage.is_marked = mark(tensor)


def _checksums_on_gpu(tensors: Sequence[torch.Tensor]) -> list[int]:
    """Each word times an odd number that depends on its position, summed modulo 2**64."""
    count = min(_WORDS_AT_ONCE, max(tensor.nbytes for tensor in tensors))
    factors = torch.arange(count, device=tensors[0].device) * 0x1E3779B97F4A7C15
    factors = (factors ^ (factors >> 29)) * 0x3F58476D1CE4E5B9 | 1
    sums = []
    for tensor in tensors:
        words = tensor.detach().as_strided([tensor.numel()], [1]).view(torch.uint8)
        if len(words) % 4 == 0 and words.storage_offset() % 4 == 0:
            words = words.view(torch.int32)
        sums.append([(part * factors[: len(part)]).sum() for part in words.split(_WORDS_AT_ONCE)])
    values = iter(torch.stack([each for parts in sums for each in parts]).tolist())
    return [hash(tuple(itertools.islice(values, len(parts)))) for parts in sums]


def _blocks_of(tensors: Sequence[torch.Tensor]) -> list[tuple[int, int]]:
    return [(address_of(tensor), tensor.nbytes) for tensor in tensors]


def _checksums(tensors: Sequence[torch.Tensor]) -> list[int]:
    if tensors[0].is_cuda:
        return _checksums_on_gpu(tensors)
    return _native.checksums(_blocks_of(tensors))


def look_at(tensors: Sequence[torch.Tensor]) -> list[tuple[int, int]]:
    """For each tensor a revision, which no other contents have had, and a checksum.

    They must be dense and on one device. Their values are complete on return.
    """
    with _lock:
        for tensor in tensors:
            _mark(tensor, _storage_of(tensor))
        if unsure := [tensor for tensor in tensors if _may_have_changed(tensor)]:
            for tensor, checksum in zip(unsure, _checksums(unsure), strict=True):
                parts, place = _storage_of(tensor).parts, _place_of(tensor)
                is_same = place in parts and parts[place].checksum == checksum
                revision = parts[place].revision if is_same else next(_revisions)
                parts[place] = _Seen(_version_of(tensor), checksum, revision)
        found = [_storage_of(tensor).parts[_place_of(tensor)] for tensor in tensors]
        return [(seen.revision, seen.checksum) for seen in found]


def _may_have_changed(tensor: torch.Tensor) -> bool:
    seen = _storage_of(tensor).parts.get(_place_of(tensor))
    return seen is None or seen.is_stale or seen.version != _version_of(tensor)


class Glance:
    """The quick test that nothing has happened to some tensors since `look_at`.

    It is for tensors with the same `key_of`, and must not outlive their storages.
    """

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        has_mark = [_storage_of(tensor).is_marked for tensor in tensors]
        self._lacks_mark = [not each for each in has_mark]
        # Those that `look_at` saw, since another process may have written meanwhile.
        self._checksums = [
            _storage_of(tensor).parts[_place_of(tensor)].checksum
            for tensor in itertools.compress(tensors, self._lacks_mark)
        ]
        self._renewals = _renewals
        versions = list(map(_version_of, tensors))
        self._snapshot = snapshot(versions, itertools.compress(tensors, has_mark))

    def finds_no_change(self, tensors: tuple[torch.Tensor, ...]) -> bool:
        return (
            self._renewals == _renewals
            and self._snapshot.holds(tensors)
            and (not self._checksums or self._are_unmarked_the_same(tensors))
        )

    def _are_unmarked_the_same(self, tensors: Sequence[torch.Tensor]) -> bool:
        unmarked = list(itertools.compress(tensors, self._lacks_mark))
        # Nothing can be read back during a capture.
        if unmarked[0].is_cuda and torch.cuda.is_current_stream_capturing():
            return True
        return _checksums(unmarked) == self._checksums
