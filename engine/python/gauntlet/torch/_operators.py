"""Gauntlet's own PyTorch operators. They reach the exporter whole, and also run in eager mode."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gauntlet.errors import InputError, UnsupportedError

library = torch.library.Library("gauntlet", "DEF")


def define(schema: str, run: Any, fake: Any) -> Any:
    name = library.define(schema)
    library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"gauntlet::{name}", fake, lib=library)
    return getattr(torch.ops.gauntlet, name).default


def _fake_linear(x: Tensor, weight: Tensor, *_: object) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Any, is_causal: bool, scale: Any) -> Tensor:
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_causal, scale=scale, enable_gqa=bool(q.shape[1] != k.shape[1])
    )


def _multiply_csr(
    x: Tensor, offsets: Tensor, columns: Tensor, values: Tensor, _width: int
) -> Tensor:
    """x [..., K] times the transpose of a matrix [N, K]."""
    entries = torch.arange(columns.shape[0], device=columns.device, dtype=offsets.dtype)
    rows = torch.searchsorted(offsets[1:], entries, right=True)
    zeros = x.new_zeros((*x.shape[:-1], offsets.shape[0] - 1))
    return zeros.index_add(-1, rows, x.index_select(-1, columns) * values)


def _run_quantized(*arguments: Any) -> Tensor:
    from gauntlet.torch._eager_layer import run_quantized_linear

    return run_quantized_linear(*arguments)


LINEAR = define(
    "linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor", functional.linear, _fake_linear
)
# The strides of the result depend on the kernel that PyTorch would choose.
ATTENTION = define(
    "attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool is_causal, "
    "float? scale) -> Tensor",
    _attend,
    _attend,
)
CSR_LINEAR = define(
    "csr_linear(Tensor input, Tensor offsets, Tensor columns, Tensor values, SymInt width) "
    "-> Tensor",
    _multiply_csr,
    lambda x, offsets, *_: x.new_empty((*x.shape[:-1], offsets.shape[0] - 1)),
)
QUANTIZED_LINEAR = define(
    "quantized_linear(Tensor input, Tensor weight, Tensor? bias, str quantizer) -> Tensor",
    _run_quantized,
    _fake_linear,
)


def quantized_linear(x: Tensor, weight: Tensor, bias: Tensor | None, quantizer: str) -> Tensor:
    given = {"x": x, "weight": weight} | ({} if bias is None else {"bias": bias})
    for name, tensor in given.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
        if not tensor.is_floating_point() or tensor.dtype != x.dtype or tensor.device != x.device:
            raise InputError(
                f"{name} is {tensor.dtype} on {tensor.device}, and all must have one "
                "floating-point type and one device"
            )
        if tensor.requires_grad and torch.is_grad_enabled():
            raise UnsupportedError(f"{name} requires a gradient, which a quantized layer lacks")
    if weight.ndim != 2 or x.ndim == 0 or x.shape[-1] != weight.shape[1]:
        raise InputError(
            f"weight is {list(weight.shape)} and x {list(x.shape)}: no [N, K], [.., K]"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise InputError(f"bias is {list(bias.shape)}, and must be [{weight.shape[0]}]")
    if torch.compiler.is_dynamo_compiling():
        torch._dynamo.mark_static(weight)
    return torch.ops.gauntlet.quantized_linear(x, weight, bias, quantizer)
