"""The back end that `torch.compile(module, backend="gauntlet")` finds.

Dynamo's graph is traced down to ATen's operators, with mutations moved to its end. PyTorch's ONNX
exporter translates those, and the engine imports the result. Weights stay where PyTorch has them.
"""

import contextlib
import functools
import importlib.util
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._functorch._aot_autograd.descriptors import PlainAOTInput
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from gauntlet.torch import _nodes, _recording
from gauntlet.torch._recording import Fallback
from gauntlet.torch._settings import Settings, settings_of
from gauntlet.torch._sparse import SparseMatrix

if missing := [name for name in ("onnx", "onnxscript") if not importlib.util.find_spec(name)]:
    raise ImportError(f"the back end needs {missing[0]}: pip install 'gauntlet-engine[torch]'")

from gauntlet.torch._blocks import Blocks, inline_blocks
from gauntlet.torch._decompose import Decomposer
from gauntlet.torch._export import CONSTANT, COPY, WEIGHT_NAME
from gauntlet.torch._partition import Partitioner
from gauntlet.torch._shortcut import Shortcut
from gauntlet.torch._sizes import fix_windows, free_sizes_from_tensors
from gauntlet.torch._support import main_device
from gauntlet.torch._translator import Translator
from gauntlet.torch._whole_layers import keep_layers_whole

_LARGEST_EMBEDDED_CONSTANT = 1 << 14
_GRADIENTS = Fallback(
    "gradients", "the engine only infers; call it under torch.no_grad() or torch.inference_mode()"
)
# By call of torch.compile, the fallbacks that it has warned of.
_told = WeakIdKeyDictionary()


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`options` are those of `gauntlet.load`, and `mode` is one of `torch.compile`'s."""
    tracer = InstructionTranslator.current_tx()
    is_fullgraph = tracer.one_graph or getattr(tracer, "error_on_graph_break", False)
    told = _told.setdefault(tracer.output.compiler_fn, set())
    settings = settings_of(mode, options, is_fullgraph, told)
    compiled = _trace_and_compile(module, example_inputs, settings)
    # Only now, since tracing may make Dynamo start again.
    _recording.count("graphs")
    return compiled


def _trace_and_compile(
    module: fx.GraphModule, example_inputs: Sequence[Any], settings: Settings
) -> Callable[..., Any]:
    if any(map(_has_gradient, _nodes.results_of(module.graph))):
        settings.fallbacks.report([_GRADIENTS])
        return module.forward

    translator = Translator(settings.cache)
    weights = _weight_names(module.graph, example_inputs)
    with contextlib.closing(Blocks()) as blocks:
        # Gauntlet's operators have no gradients, which the graph may take within itself.
        if not any(map(_has_gradient, module.graph.nodes)):
            keep_layers_whole(module.graph)
            blocks.outline(module.graph)
            module.recompile()
        compiler = functools.partial(_compile, settings, translator, weights)
        shortcut = Shortcut(compiler, len(example_inputs))
        wrapped = aot_autograd(
            inference_compiler=shortcut.compile,
            fw_compiler=functools.partial(_leave_to_pytorch, settings),
            bw_compiler=lambda traced, _: make_boxed_func(traced.forward),
            keep_inference_input_mutations=True,
        )(module, example_inputs)
    return shortcut.compiled or wrapped


def _has_gradient(node: fx.Node) -> bool:
    is_computed = node.op != "placeholder"
    return is_computed and any(tensor.grad_fn is not None for tensor in _nodes.tensors_of(node))


def _leave_to_pytorch(settings: Settings, traced: fx.GraphModule, _: object) -> Any:
    settings.fallbacks.report([_GRADIENTS])
    return make_boxed_func(traced.forward)


def _weight_names(graph: fx.Graph, example_inputs: Sequence[Any]) -> dict[int, str]:
    """The parameters and buffers by position, named as in the module's `state_dict`."""
    names = {}
    for position, node in enumerate(graph.find_nodes(op="placeholder")):
        source = getattr(getattr(node.meta.get("grapharg"), "source", None), "name", "")
        source = source() if callable(source) else source
        example = example_inputs[position]
        is_buffer = isinstance(example, torch.Tensor) and "._buffers[" in source
        if is_buffer or isinstance(example, torch.nn.Parameter | SparseMatrix):
            # L['self']._modules['fc']._parameters['weight'] is fc.weight.
            path = re.findall(r"\._(?:modules|parameters|buffers)\['([^']*)'\]", source)
            names[position] = ".".join(path) or node.name
    return names


def _compile(
    settings: Settings,
    translator: Translator,
    weights: dict[int, str],
    traced: fx.GraphModule,
) -> Callable[..., Any]:
    # Tracing's fake mode is still on, and constants have to be read.
    with _disable_current_modes():
        inline_blocks(traced)
        graph = traced.graph
        _nodes.drop_needless_nodes(graph)
        _label_arguments(traced, weights)
        fix_windows(graph)
        device = main_device(graph)
        Decomposer(translator, device).decompose(traced)
        _label_constants(traced)
        free_sizes_from_tensors(graph)
        return Partitioner(settings, translator, device).compile(traced)


def _label_arguments(traced: fx.GraphModule, weights: dict[int, str]) -> None:
    for node in traced.graph.find_nodes(op="placeholder"):
        # A subclass of Tensor arrives in its parts.
        origin, part = node.meta.get("desc"), ""
        while hasattr(origin, "attr"):
            origin, part = origin.base, f".{origin.attr}{part}"
        position = getattr(origin, "idx", None) if type(origin) is PlainAOTInput else None
        is_mutated = any(user.target is COPY and user.args[0] is node for user in node.users)
        if position in weights and not is_mutated:
            node.meta[WEIGHT_NAME] = weights[position] + part


def _label_constants(traced: fx.GraphModule) -> None:
    for node in traced.graph.find_nodes(op="get_attr"):
        value = functools.reduce(getattr, node.target.split("."), traced)
        if type(value) is torch.Tensor and value.nbytes <= _LARGEST_EMBEDDED_CONSTANT:
            contents = value.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
            node.meta[CONSTANT] = (value.dtype, list(value.shape), contents)
