"""The engine's C++ API, thinly. It trusts addresses, so only this package may call it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

# ONNX's number of the element type, the shape, the address, and whether that is on the GPU.
Ref: TypeAlias = tuple[int, Sequence[int], int, bool]
Type: TypeAlias = tuple[int, list[int]]
Declared: TypeAlias = tuple[str, int, tuple[int | str | None, ...] | None]
Step: TypeAlias = tuple[str, str, float, float, float]

def address_of(array: object, /) -> int: ...
def export_dlpack(
    dtype: tuple[int, int],
    shape: Sequence[int],
    address: int,
    device: tuple[int, int],
    owner: object,
    /,
) -> Any: ...
def checksums(blocks: Sequence[tuple[int, int]], /) -> list[int]: ...
def guard_mark(storage: int, hook: int, deleter: int, /) -> None: ...
def csr_from_coordinates(
    height: int, width: int, rows: Ref, columns: Ref, values: Ref, /
) -> tuple[bytearray, bytearray, bytearray]: ...
def csr_from_offsets(
    width: int, offsets: Ref, columns: Ref, values: Ref, /
) -> tuple[bytearray, bytearray, bytearray]: ...
def axes() -> dict[str, list[str]]: ...
def quantizer_text(text: str, /) -> str: ...
def quantizer_hash(text: str, /) -> int: ...
def load(
    name: bytes,
    contents: bytes | None,
    random_weights: bool,
    sparse_inputs: Sequence[str],
    overridden_inputs: Sequence[str],
    weight_inputs: Sequence[tuple[str, Sequence[int]]],
    /,
) -> Model: ...

class Borrow:
    """Keeps a DLPack tensor's memory alive."""

    def __init__(self, array: object, /) -> None: ...
    def describe(self) -> tuple[tuple[int, int, int], list[int], list[int], int]:
        """DLPack's element type, the shape, the strides in elements, and the address."""

class Addresses:
    """Reads where PyTorch's tensors are, and leaves their marks."""

    def __init__(self, get_const_data_ptr: int, example: object, its_cdata: int, /) -> None: ...
    def of(self, tensors: tuple[object, ...], /) -> bytes: ...

class Snapshot:
    """Some tensors' versions, and the marked ones among their storages. It must not outlive those."""

    def __init__(
        self, versions: Sequence[int | None], storages: Sequence[int], deleter: int, /
    ) -> None: ...
    def holds(self, tensors: tuple[object, ...], /) -> bool:
        """Whether the tensors have those versions, and the storages are still marked."""

class Options:
    keep_fp32: list[str]
    cache_directory: str
    @property
    def layers(self) -> dict[str, str]: ...
    @property
    def quantizer(self) -> str: ...
    def set(self, axis: str, value: str, /) -> None: ...
    def set_layer(self, name: str, quantizer: str, /) -> None: ...
    def mark(self, name: str, is_dynamic: bool, least: int, most: int, /) -> None: ...
    def set_allocator(
        self, allocate: Callable[[int, int], int], free: Callable[[int], None], /
    ) -> None: ...
    def apply_recipe(self, path: bytes, /) -> None: ...
    def save_recipe(self, path: bytes, /) -> None: ...

class Model:
    def inputs(self) -> list[Declared]: ...
    def outputs(self) -> list[Declared]: ...
    def compile(self, options: Options, /) -> Compiled: ...

class Weights: ...

class Compiled:
    def counters(self) -> dict[str, Any]: ...
    def report(self) -> dict[str, Any]: ...
    def quantization(self) -> Options: ...
    def reset(self) -> None: ...
    def new_context(self) -> Context: ...
    def share(self, values: Sequence[tuple[Ref, int]], /) -> Weights: ...
    def new_state(
        self, sequences: int, capacity: int, prompt_chunk: int, logits: str, /
    ) -> State: ...

class DeviceMemory:
    @property
    def address(self) -> int: ...

class Context:
    """For one thread at a time."""

    def run(
        self,
        inputs: Sequence[Ref],
        allocate: Callable[[list[Type]], list[int]],
        outputs_on_device: bool,
        stream: int,
        is_capturing: bool,
        weights: Weights | None,
        allow_graphs: bool,
        /,
    ) -> None:
        """`allocate` gets the outputs' types, and gives their addresses."""

    def prepare(
        self, inputs: Sequence[Ref], stream: int, weights: Weights | None, /
    ) -> list[Type]: ...
    def synchronize(self) -> None: ...
    def profile(self, inputs: Sequence[Ref], /) -> list[Step]: ...
    def allocate(self, dtype: int, shape: Sequence[int], /) -> DeviceMemory: ...
    def download(self, ref: Ref, /) -> bytearray: ...

class TensorCalls:
    """Runs a context on PyTorch's tensors, if none needs a copy or is at fault."""

    def __init__(
        self,
        exchange_api: object,
        types: Sequence[type],
        numbers: dict[tuple[int, int], int],
        is_neg: Callable[[Any], bool],
        is_capturing: Callable[[], bool],
        empty: Callable[..., Any],
        keywords: Callable[[int, int], dict[str, Any]],
        /,
    ) -> None:
        """`numbers` are ONNX's for DLPack's types. `keywords` gives `empty`'s, by type and GPU."""

    def run(
        self,
        context: Context,
        tensors: Sequence[object],
        device_number: int,
        outputs: list[Any],
        weights: Weights | None,
        allow_graphs: bool,
        /,
    ) -> bool:
        """Appends to `outputs`, and runs on the current stream. False if it has done nothing."""

class State:
    """For one thread at a time."""

    @property
    def capacity(self) -> int: ...
    @property
    def lengths(self) -> list[int]: ...
    def reset_all(self) -> None: ...
    def reset(self, sequence: int, /) -> None: ...
    def advance(self, tokens: list[list[int]], /) -> bytearray: ...
    def generate(
        self,
        prompts: list[list[int]],
        max_tokens: int,
        sampling: tuple[float, int, float, int],
        stop_tokens: list[int],
        on_token: Callable[[int, int], object] | None,
        /,
    ) -> list[list[int]]: ...
    def profile(self) -> list[Step]: ...
