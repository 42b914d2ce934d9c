"""The sets of PyTorch's tensors that one model has been given as weights.

There are several if one graph serves many modules, as when each block of a model is compiled. The
model keeps no tensor alive: what was derived from a set goes when the memory of one of them does.
"""

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch

from gauntlet import _native
from gauntlet._engine import Engine
from gauntlet._torch_tensors import NUMBERS
from gauntlet.errors import InputError
from gauntlet.torch import _watch
from gauntlet.torch._program import Input

_CHANGES_OF_A_VARIABLE = 3


@dataclass
class WeightSet:
    shared: _native.Weights
    revisions: list[int]
    glance: _watch.Glance
    references: list[weakref.ref[torch.UntypedStorage]]
    changes: list[int]
    """For each tensor, how many calls in a row have found it changed."""
    is_settled: bool = False


class WeightSets:
    def __init__(self, engine: Engine, inputs: Sequence[Input]) -> None:
        self._engine = engine
        self._inputs = inputs
        self._sets: dict[Hashable, WeightSet] = {}

    def find(self, tensors: tuple[torch.Tensor, ...]) -> tuple[WeightSet | None, bool]:
        """The set of the tensors in this memory, and whether it is sure to be up to date."""
        known = self._sets.get(_watch.key_of(tensors))
        is_current = known is not None and known.glance.finds_no_change(tensors)
        if known is not None and is_current and not known.is_settled:
            known.changes, known.is_settled = [0] * len(tensors), True
        return known, is_current

    def update(self, tensors: tuple[torch.Tensor, ...], known: WeightSet | None) -> WeightSet:
        check_weights(self._inputs, tensors)
        revisions = [revision for revision, _ in _watch.look_at(tensors)]
        if known is not None and known.revisions == revisions:
            known.glance = _watch.Glance(tensors)
            return known
        changes = [0] * len(tensors)
        if known is not None:
            pairs = zip(known.changes, known.revisions, revisions, strict=True)
            changes = [count + 1 if old != new else 0 for count, old, new in pairs]
        refs = [
            (
                NUMBERS[each.dtype],
                each.weight_shape or (),
                _watch.address_of(tensor),
                tensor.is_cuda,
            )
            for each, tensor in zip(self._inputs, tensors, strict=True)
        ]
        shared = self._engine.compiled.share(list(zip(refs, revisions, strict=True)))
        key, owner = _watch.key_of(tensors), weakref.ref(self)

        def forget(_: object) -> None:
            if (sets := owner()) is not None:
                sets._sets.pop(key, None)

        references = [weakref.ref(tensor.untyped_storage(), forget) for tensor in tensors]
        self._sets[key] = WeightSet(shared, revisions, _watch.Glance(tensors), references, changes)
        return self._sets[key]

    def variables(self, weights: WeightSet) -> set[str]:
        """The names of those that change with every call, and so are better taken as inputs."""
        return {
            each.name
            for each, count in zip(self._inputs, weights.changes, strict=True)
            if count >= _CHANGES_OF_A_VARIABLE and not each.must_be_weight
        }


def check_weights(inputs: Sequence[Input], tensors: Sequence[torch.Tensor]) -> None:
    """Dynamo's guards see to most of this, unless the user has turned them off."""
    for each, tensor in zip(inputs, tensors, strict=True):
        in_memory = tensor.detach().permute(each.order) if each.order else tensor
        if (tensor.dtype, in_memory.shape) != (each.dtype, each.weight_shape):
            raise InputError(f"the weight {each.name} has another type or shape than when compiled")
        if not in_memory.is_contiguous():
            raise InputError(f"the weight {each.name} has other strides than when compiled")
        end = tensor.storage_offset() * tensor.element_size() + tensor.nbytes
        if tensor.nbytes > 0 and tensor.untyped_storage().nbytes() < end:
            raise InputError(f"the memory of the weight {each.name} has been freed")
