"""Parts for the fused operators that torch.nn's transformer layers call in inference."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gauntlet.torch._operators import ATTENTION, LINEAR

_KEY_PADDING = 1


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    layers = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    q, k, v = (LINEAR(*layer).unflatten(-1, (heads, -1)).transpose(1, 2) for layer in layers)
    if mask is not None:
        # These operators hide a key wherever the mask is not zero, whatever its type.
        mask = (mask[:, None, None] if mask_type == _KEY_PADDING else mask) == 0
    if need_weights:
        scores = q @ k.mT * q.shape[-1] ** -0.5
        weights = (scores if mask is None else scores.where(mask, -torch.inf)).softmax(-1)
        mixed, weights = weights @ v, weights.mean(1) if averages_weights else weights
    else:
        mixed, weights = ATTENTION(q, k, v, mask, False, None), q.new_empty(0)
    return LINEAR(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, is_norm_first, epsilon) = rest[:4], rest[4:7]
    first_norm, second_norm, widening, narrowing = (rest[i : i + 2] for i in range(7, 15, 2))
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        return _attention(y, y, y, width, heads, *projections, mask, False, False, mask_type)[0]  # type: ignore[call-arg]

    def feed_forward(y: Tensor) -> Tensor:
        activate = functional.gelu if uses_gelu else functional.relu
        return LINEAR(activate(LINEAR(y, *widening)), *narrowing)

    for branch, norm in ((attend, first_norm), (feed_forward, second_norm)):
        if is_norm_first:
            x = x + branch(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + branch(x), [width], *norm, epsilon)
    return x


DECOMPOSITIONS = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
