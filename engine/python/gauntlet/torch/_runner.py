"""Runs one exported graph on PyTorch's tensors."""

import hashlib
import json
import operator
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from gauntlet import _native
from gauntlet._engine import Engine
from gauntlet._options import native_options
from gauntlet._torch_tensors import DIRECT, NUMBERS, TORCH_DTYPES, kind_on
from gauntlet.errors import Error, InputError, MachineError, UnsupportedError
from gauntlet.torch import _recording, _watch
from gauntlet.torch._marks import is_marked
from gauntlet.torch._program import Input, Output, Program
from gauntlet.torch._settings import Settings, engine_options
from gauntlet.torch._weights import WeightSets, check_weights

# With symbolic sizes, a CUDA graph is made only for those that come in so many calls in a row. Else
# a decoder would capture one for every length of its prompts or of its cache.
_CALLS_BEFORE_A_GRAPH = 3
_MOST_REMEMBERED_SIZES = 1024


class RefusalError(Exception):
    """The engine cannot compile the graph, and has changed nothing. `node` is to blame, if set."""

    def __init__(self, node: str | None, reason: str) -> None:
        super().__init__(reason)
        self.node = node


class OutOfRangeError(InputError, IndexError, RuntimeError):
    """PyTorch raises one of these last two, depending on the operator."""


def _picker(positions: Sequence[int]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return lambda arguments: tuple([arguments[position] for position in positions])


class _Loaded:
    """The engine's model. Graphs that export alike, such as a model's blocks, share one."""

    def __init__(self, program: Program, options: dict[str, Any], weights: list[Input]) -> None:
        shapes = [(each.name, each.weight_shape or ()) for each in weights]
        model = _native.load(
            b"the graph", program.contents, False, program.sparse_inputs, (), shapes
        )
        checked = native_options(options)
        for layer, quantizer in program.layers.items():
            checked.set_layer(layer, quantizer)
        self.engine = Engine(model, checked)
        self.sets = WeightSets(self.engine, weights)
        self.inputs = [each for each in program.inputs if each not in weights]
        self.pick_weights = _picker([each.position for each in weights])


_loaded: weakref.WeakValueDictionary[str, _Loaded] = weakref.WeakValueDictionary()


class Runner:
    def __init__(self, program: Program, settings: Settings, device: torch.device) -> None:
        self._program = program
        self._cache = settings.cache
        self._device = device
        self._kind = kind_on(-1 if device.type == "cpu" else device.index)
        self._options = options = engine_options(settings.options, device)
        if program.layers:
            options["disabled_passes"] = [*options.get("disabled_passes", ()), "merge-linears"]
        if device.type == "cuda" and program.is_all_fp32 and _allows_tf32():
            options.setdefault("dtype", "tf32")
        self._weights = [each for each in program.inputs if each.weight_shape is not None]
        self._has_new_outputs = all(each.destination is None for each in program.outputs)
        self._loaded: _Loaded | None = None
        self._recipe_key: str | None = None
        self._latest_sizes: object = None
        self._repeats = 0
        self._captured_sizes: set[object] = set()

    def __call__(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        outputs: list[torch.Tensor] = []
        try:
            self._run(arguments, outputs)
        except MachineError:
            raise
        except Error as error:
            raise self._interpret(error, has_started=bool(outputs)) from None
        if self._recipe_key is not None and self._loaded is not None:
            layers = self._loaded.engine.compiled.quantization().layers
            self._cache.put(self._recipe_key, json.dumps(layers).encode())
            self._recipe_key = None
        return [
            _finished(output, tensor, arguments)
            for output, tensor in zip(self._program.outputs, outputs, strict=True)
        ]

    def prepare(self, arguments: Sequence[Any]) -> None:
        """Compiles for these arguments, where nothing can run."""
        try:
            self._run(arguments, None)
        except MachineError:
            raise
        except Error as error:
            raise self._interpret(error, has_started=False) from None

    def _run(self, arguments: Sequence[Any], outputs: list[torch.Tensor] | None) -> None:
        loaded = self._loaded or self._load(arguments)
        tensors = loaded.pick_weights(arguments)
        # The outdated set lives to the end of the call, which takes over what has not changed.
        known, is_current = loaded.sets.find(tensors)
        weights = known
        if weights is None or not is_current:
            if self._is_capturing():
                raise InputError(
                    "the weights may have changed since the latest call; make another before "
                    "capturing a CUDA graph"
                )
            weights = loaded.sets.update(tensors, known)
            if (variables := loaded.sets.variables(weights)) and not self._needs_weights():
                self._weights = [each for each in self._weights if each.name not in variables]
                self._loaded = None
                return self._run(arguments, outputs)

        given = [self._tensor_for(each, arguments[each.position]) for each in loaded.inputs]
        engine, shared = loaded.engine, weights.shared
        context = engine.take_context()
        try:
            if outputs is None:
                context.prepare(self._refs_of(given), self._kind.stream()[0], shared)
                return
            allows_graphs = not self._program.is_symbolic or self._are_steady(given)
            # An input may be another graph's weight, whose mark DLPack would clear.
            if (
                self._has_new_outputs
                and not any(map(is_marked, given))
                and DIRECT.run(context, given, engine.device_number, outputs, shared, allows_graphs)
            ):
                for output, tensor in zip(self._program.outputs, outputs, strict=True):
                    _check_shape(output, list(tensor.shape))
                return
            allocate = lambda types: self._allocate(types, arguments, outputs)  # noqa: E731
            refs, kind = self._refs_of(given), self._kind
            context.run(refs, allocate, kind.on_device, *kind.stream(), shared, allows_graphs)
        finally:
            engine.give_back(context)

    def _is_capturing(self) -> bool:
        return self._kind.stream()[1]

    def _refs_of(self, given: Sequence[torch.Tensor]) -> list[Any]:
        on_device = self._kind.on_device
        return [
            (NUMBERS[each.dtype], each.shape, _watch.address_of(each), on_device) for each in given
        ]

    def _needs_weights(self) -> bool:
        """Only a layer whose weight is shared can be quantized or made sparse."""
        return "recipe" in self._options or any(
            str(self._options.get(axis, "none")) not in plain
            for axis, plain in (("quant", ["none"]), ("sparse", ["none", "auto", "dense"]))
        )

    def _load(self, arguments: Sequence[Any]) -> _Loaded:
        if self._is_capturing():
            raise InputError("call a compiled function once before capturing it in a CUDA graph")
        program, options = self._program, self._options
        layout = [(each.position, each.order) for each in program.inputs]
        names = [each.name for each in self._weights]
        description = repr((sorted(options.items()), program.layers, layout, names))
        key = hashlib.sha256(program.contents + description.encode()).hexdigest()
        loaded = _loaded.get(key)
        if loaded is None:
            loaded = _Loaded(program, options, self._weights)
            if options.get("quant") == "auto" and (recipe := self._recall(key, loaded, arguments)):
                loaded = _Loaded(program, options | {"recipe": recipe}, self._weights)
            _loaded[key] = loaded
        reads_device = loaded.engine.device_number >= 0 or options.get("compile_only")
        if self._kind.on_device and not reads_device:
            gpu = loaded.engine.report.gpu
            raise InputError(f"the tensors are on {self._device}, which does not run gpu={gpu!r}")
        self._loaded = loaded
        return loaded

    def _recall(self, key: str, loaded: _Loaded, arguments: Sequence[Any]) -> dict[str, str] | None:
        """What `quant="auto"` chose for this graph, these weights and this device before."""
        tensors = loaded.pick_weights(arguments)
        check_weights(self._weights, tensors)
        checksums = [checksum for _, checksum in _watch.look_at(tensors)]
        report = loaded.engine.report
        key = repr(("recipe", key, checksums, report.gpu, report.device, report.evidence))
        if (stored := self._cache.get(key)) is None:
            self._recipe_key = key
            return None
        _recording.count("cache_hits")
        return json.loads(stored)

    def _tensor_for(self, taken: Input, value: Any) -> torch.Tensor:
        if taken.form == "size":
            shape = (max(value, 0), max(-value, 0), 0)
            return torch.empty(shape, dtype=torch.uint8, device=self._device)
        if taken.form == "number":
            return torch.full((), value, dtype=taken.dtype, device=self._device)
        if taken.order is not None:
            value = value.permute(taken.order)
        if self._kind.on_device and not value.is_cuda:
            value = value.to(self._device, non_blocking=not value.is_pinned())
        if value.is_neg():
            value = value.resolve_neg()
        return value.contiguous()

    def _allocate(
        self, types: list[Any], arguments: Sequence[Any], outputs: list[torch.Tensor]
    ) -> list[int]:
        for output, (dtype, shape) in zip(self._program.outputs, types, strict=True):
            _check_shape(output, shape)
            tensor = None if output.destination is None else arguments[output.destination]
            if tensor is not None and output.order is not None:
                tensor = tensor.permute(sorted(range(len(shape)), key=output.order.__getitem__))
            if tensor is None or not tensor.is_contiguous() or list(tensor.shape) != shape:
                tensor = torch.empty(shape, dtype=TORCH_DTYPES[dtype], device=self._device)
            outputs.append(tensor)
        return [tensor.data_ptr() for tensor in outputs]

    def _are_steady(self, given: Sequence[torch.Tensor]) -> bool:
        sizes = tuple([each.shape for each in given])
        if sizes in self._captured_sizes:
            self._latest_sizes = sizes
            return True
        self._repeats = self._repeats + 1 if sizes == self._latest_sizes else 1
        self._latest_sizes = sizes
        if self._repeats < _CALLS_BEFORE_A_GRAPH:
            return False
        if len(self._captured_sizes) == _MOST_REMEMBERED_SIZES:
            self._captured_sizes.clear()
        self._captured_sizes.add(sizes)
        return True

    def _interpret(self, error: Error, has_started: bool) -> Exception:
        message = str(error).removeprefix("the graph: ")
        if has_started and isinstance(error, InputError):
            return OutOfRangeError(message) if "out of range" in message else error
        named = re.search(r"node '([^'/]*)", message)
        node = self._program.nodes.get(named[1]) if named else None
        # What names no node is the fault of an option or of the call.
        if isinstance(error, InputError) and named is None:
            return error
        if isinstance(error, UnsupportedError) and (
            "recompile limit" in message or "budget" in message
        ):
            return error
        return RefusalError(node, message)


def _check_shape(output: Output, shape: list[int]) -> None:
    if shape != output.shape and not _fits(shape, output.shape):
        raise RefusalError(None, f"its ONNX form gives {shape} in place of {output.shape}")


def _fits(shape: list[int], expected: list[int | None]) -> bool:
    return len(shape) == len(expected) and all(
        wanted in (size, None) for size, wanted in zip(shape, expected, strict=True)
    )


def _finished(output: Output, tensor: torch.Tensor, arguments: Sequence[Any]) -> torch.Tensor:
    if output.order is not None:
        tensor = tensor.permute(output.order)
    if output.destination is not None:
        destination = arguments[output.destination]
        if destination.data_ptr() != tensor.data_ptr():
            destination.copy_(tensor)
        return destination
    return tensor if tensor.device == output.device else tensor.to(output.device)


def _allows_tf32() -> bool:
    return torch.backends.cuda.matmul.fp32_precision == "tf32"
