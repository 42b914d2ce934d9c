"""One quantized layer outside a compiled graph, as a model of its own."""

import functools

import torch
from torch import fx

from gauntlet.torch._export import export
from gauntlet.torch._operators import QUANTIZED_LINEAR
from gauntlet.torch._runner import Runner
from gauntlet.torch._settings import settings_of
from gauntlet.torch._translator import Translator


@functools.lru_cache(maxsize=256)
def _runner_for(
    quantizer: str, shape: torch.Size, has_bias: bool, dtype: torch.dtype, device: torch.device
) -> Runner:
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    sizes = ShapeEnv()
    rows = sizes.create_unbacked_symint()
    torch._check(rows >= 0)
    shapes = {"x": (rows, shape[1]), "weight": shape} | ({"bias": shape[:1]} if has_bias else {})
    graph = fx.Graph()
    operands: list[fx.Node | None] = [graph.placeholder(name) for name in shapes]
    layer = graph.call_function(QUANTIZED_LINEAR, (*[*operands, None][:3], quantizer))
    with FakeTensorMode(shape_env=sizes):
        for node, size in zip(graph.nodes, [*shapes.values(), (rows, shape[0])], strict=True):
            node.meta["val"] = torch.empty(size, dtype=dtype, device=device)
    graph.output((layer,))
    settings = settings_of(None, None, True, set())
    return Runner(export(graph, Translator(settings.cache), device), settings, device)


@torch._dynamo.disable
def run_quantized_linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, quantizer: str
) -> torch.Tensor:
    runner = _runner_for(quantizer, weight.shape, bias is not None, x.dtype, x.device)
    rows = x.reshape(x.shape[:-1].numel(), x.shape[-1])
    (result,) = runner((rows, weight.contiguous(), bias))
    return result.view(*x.shape[:-1], weight.shape[0])
