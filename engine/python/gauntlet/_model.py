"""Loading a model, and calling it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from gauntlet import _checks, _dtypes, _native
from gauntlet._arrays import Arguments
from gauntlet._csr import Csr
from gauntlet._engine import Engine
from gauntlet._options import Options, native_options
from gauntlet._recipe import Recipe, recipe_of
from gauntlet._records import Counters, Report, Step, TensorInfo
from gauntlet._state import State
from gauntlet.errors import InputError

if TYPE_CHECKING:
    from gauntlet._native import Declared


def load(
    model: _checks.Path | bytes,
    *,
    random_weights: bool = False,
    sparse_inputs: Sequence[str] = (),
    overridden_inputs: Sequence[str] = (),
    **options: Unpack[Options],
) -> Model:
    """Loads an ONNX model. Plans are compiled when calls first need them.

    Args:
        model: The path of a file, or the bytes of one that has no external data.
        random_weights: Stands seeded random values in for an absent weights file.
        sparse_inputs: Matrices among the inputs that calls give as a `Csr`.
        overridden_inputs: Inputs that have a default in the model, which calls give anyway.
        **options: The axes, such as `gpu="cpu"`, `dtype="fp16"` or `quant="fp8-row"`, and the rest
            of `Options`. Without `gpu`, the model runs on the local GPU if there is one.

    Raises:
        InputError: The file is absent or damaged, or an option has no such value.
        UnsupportedError: The model has operators that the engine lacks. It lists them all.
    """
    checked = native_options(options)
    is_bytes = isinstance(model, bytes | bytearray | memoryview)
    if not is_bytes and not isinstance(model, str | os.PathLike):
        wanted = "a path or bytes, such as those of a ModelProto's SerializeToString()"
        raise _checks.wrong_type("model", wanted, model)
    loaded = _native.load(
        b"the model" if is_bytes else _checks.path("model", model),
        bytes(model) if is_bytes else None,  # type: ignore[arg-type]
        _checks.flag("random_weights", random_weights),
        _checks.texts("sparse_inputs", sparse_inputs),
        _checks.texts("overridden_inputs", overridden_inputs),
        (),
    )
    return Model(loaded, checked, options)


def _infos(declared: list[Declared]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(name, _dtypes.NAMES.get(dtype), shape) for name, dtype, shape in declared
    )


class Model:
    """A model under one set of options, from `load`. Any number of threads may call it at once.

    Attributes:
        inputs: In the order that calls use.
        outputs: As the model declares them.
    """

    def __init__(self, loaded: _native.Model, checked: _native.Options, options: Options) -> None:
        self._loaded = loaded
        self._options = options
        self._keep_fp32 = tuple(checked.keep_fp32)
        self._engine = Engine(loaded, checked)
        self.inputs = _infos(loaded.inputs())
        self.outputs = _infos(loaded.outputs())
        self._names = [info.name for info in self.inputs]
        self._labels = [f"input {name!r}" for name in self._names]
        self._output_names = [info.name for info in self.outputs]
        self._direct: _native.TensorCalls | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Runs the model on inputs given by position, by name, or as one dict.

        An input is a NumPy array, a PyTorch tensor or any DLPack tensor, and is only read. A
        contiguous one is not copied. With CUDA tensors the call runs on PyTorch's current stream,
        and returns once the work is enqueued. It records no gradient.

        Returns:
            The outputs by name, in the model's order. They are new arrays of the inputs' kind:
            NumPy for NumPy, and PyTorch on the same device for PyTorch.

        Raises:
            TypeError: An input is missing, unknown, given twice, or not an array.
            InputError: Its element type, shape or device is wrong, or an index is out of range.
        """
        engine, values = self._engine, self._in_order(args, kwargs)
        outputs: list[Any] = []
        context = engine.take_context()
        try:
            direct = self._direct
            if direct and direct.run(context, values, engine.device_number, outputs, None, True):
                return dict(zip(self._output_names, outputs, strict=True))
            call = self._borrow(context, values)
            kind = call.kind
            self._direct = kind.direct
            stream, is_capturing = kind.stream()
            context.run(call.refs, call.allocate, kind.on_device, stream, is_capturing, None, True)
            if not kind.is_stream_ordered:
                context.synchronize()
        finally:
            engine.give_back(context)
        return dict(zip(self._output_names, map(kind.finish, call.outputs), strict=True))

    def prepare(self, /, *args: Any, **kwargs: Any) -> tuple[TensorInfo, ...]:
        """Compiles what such inputs need, and gives the outputs' types. Its GPU may be absent."""
        context = self._engine.take_context()
        try:
            call = self._borrow(context, self._in_order(args, kwargs))
            types = context.prepare(call.refs, call.kind.stream()[0], None)
        finally:
            self._engine.give_back(context)
        return tuple(
            TensorInfo(name, _dtypes.NAMES[dtype], tuple(shape))
            for name, (dtype, shape) in zip(self._output_names, types, strict=True)
        )

    def profile(self, /, *args: Any, **kwargs: Any) -> list[Step]:
        """Runs once on inputs in host memory, timing each step apart."""
        context = self._engine.take_context()
        try:
            call = self._borrow(context, self._in_order(args, kwargs))
            for label, (_, _, _, on_device) in zip(self._labels, call.refs, strict=True):
                if on_device:
                    raise InputError(f"{label} is on the GPU, and a profile takes host memory")
            return [Step(*step) for step in context.profile(call.refs)]
        finally:
            self._engine.give_back(context)

    def synchronize(self) -> None:
        """Waits for the calls that have returned, and raises an index error that one met."""
        self._engine.synchronize()

    def reset(self) -> None:
        """Forgets the plans, and which sizes have changed. Counters keep counting."""
        self._engine.compiled.reset()

    def with_options(self, **options: Unpack[Options]) -> Model:
        """The same model with some options changed. The file is not read again."""
        merged = self._options | options
        return Model(self._loaded, native_options(merged), merged)

    def new_state(
        self, capacity: int = 0, *, sequences: int = 0, prompt_chunk: int = 0, logits: str = ""
    ) -> State:
        """The caches for generating text, if this model is one step of a decoder.

        Args:
            capacity: The most tokens of one sequence, given and generated. 0 if the model fixes it.
            sequences: How many there are. 0 for as many as the model fixes, or else one.
            prompt_chunk: The most tokens that are read in one go. 0 for the default.
            logits: The output that scores the next token, where that is in doubt.
        """
        state = self._engine.compiled.new_state(
            _checks.integer("sequences", sequences),
            _checks.integer("capacity", capacity),
            _checks.integer("prompt_chunk", prompt_chunk),
            _checks.text("logits", logits),
        )
        return State(state, self._engine)

    @property
    def counters(self) -> Counters:
        """How many calls, compilations and CUDA graphs there have been so far."""
        return self._engine.counters

    @property
    def report(self) -> Report:
        """The device, the paths that were taken, and the reasons for each choice."""
        return self._engine.report

    @property
    def recipe(self) -> Recipe:
        """The quantization in effect. With `quant="auto"`, that is what the first call chose."""
        recipe = recipe_of(self._engine.compiled.quantization())
        recipe.keep_fp32 = self._keep_fp32
        return recipe

    def __repr__(self) -> str:
        signature = f"({', '.join(self._names)}) -> ({', '.join(self._output_names)})"
        return f"<gauntlet.Model {signature} on {self.report.gpu}>"

    def __reduce__(self) -> Any:
        raise TypeError("a gauntlet.Model cannot be pickled or copied; load it in each process")

    def _borrow(self, context: _native.Context, values: Sequence[Any]) -> Arguments:
        call = Arguments(context, self._engine.device_number)
        for label, value in zip(self._labels, values, strict=True):
            call.add(label, value)
        return call

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        names = self._names
        if not args and list(kwargs) == names:
            return list(kwargs.values())
        if len(args) == 1 and not kwargs and hasattr(args[0], "keys"):
            return self._in_order((), dict(args[0]))
        if not kwargs and len(args) == len(names) and Csr not in map(type, args):
            return args

        values = [part for value in args for part in (value if type(value) is Csr else [value])]
        takes = f"the model takes {', '.join(names) or 'none'}"
        if len(values) > len(names):
            raise TypeError(f"{len(values)} inputs were given by position, and {takes}")
        given = dict(zip(names, values, strict=False))
        for key, value in kwargs.items():
            parts = {key: value}
            if type(value) is Csr and key not in names:
                parts = {f"{key}.{part}": array for part, array in value._asdict().items()}
            for name, part in parts.items():
                if name not in names:
                    raise TypeError(f"there is no input {name!r}; {takes}")
                if name in given:
                    raise TypeError(f"input {name!r} was given twice")
                given[name] = part
        if missing := [repr(name) for name in names if name not in given]:
            raise TypeError(f"missing input {', '.join(missing)}; {takes}")
        return [given[name] for name in names]
