"""A quantization scheme as a value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gauntlet import _checks, _native

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, init=False, repr=False)
class Quantizer:
    """A quantization scheme with its fields. It compares, hashes, prints and pickles by value.

    `Quantizer("nvfp4", rht=True)` equals `Quantizer("nvfp4+rht")`. Give one as the option `quant`,
    or call `linear` in a PyTorch program.

    Args:
        scheme: A value of the axis `quant`, such as "fp8-tensor", "fp8-block", "mxfp8" or "nvfp4".
        pow2: For fp8-tensor and fp8-block: whether scales are powers of two.
        amax_epsilon: For the same two: the least amax.
        rht: For nvfp4: whether both operands are rotated by a Hadamard matrix.
        sign_mask: The 16 signs of that matrix.
    """

    text: str
    """The one spelling of this value."""

    def __init__(
        self,
        scheme: str = "none",
        *,
        pow2: bool | None = None,
        amax_epsilon: float | None = None,
        rht: bool = False,
        sign_mask: int | None = None,
    ) -> None:
        parts = [_checks.text("scheme", scheme)]
        if pow2 is not None:
            parts.append("pow2" if _checks.flag("pow2", pow2) else "pow2:off")
        if amax_epsilon is not None:
            parts.append(f"amax_epsilon:{_checks.real('amax_epsilon', amax_epsilon)!r}")
        if _checks.flag("rht", rht):
            parts.append("rht")
        if sign_mask is not None:
            parts.append(f"sign_mask:{_checks.integer('sign_mask', sign_mask, 0, 0xFFFF):#x}")
        object.__setattr__(self, "text", _native.quantizer_text("+".join(parts)))

    @property
    def scheme(self) -> str:
        """The name of the scheme, without its fields."""
        return self.text.partition("+")[0]

    def linear(
        self, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        """`torch.nn.functional.linear` in this scheme, in eager mode or in a compiled function.

        A compiled function is compiled again only for a quantizer that is not equal to this one.
        There is no gradient.
        """
        from gauntlet.torch import _operators

        return _operators.quantized_linear(x, weight, bias, self.text)

    def __hash__(self) -> int:
        # The same in every process, unlike that of a string.
        return _native.quantizer_hash(self.text) >> 3

    def __reduce__(self) -> tuple[type[Quantizer], tuple[str]]:
        return Quantizer, (self.text,)

    def __repr__(self) -> str:
        return f"Quantizer({self.text!r})"

    def __str__(self) -> str:
        return self.text


# Pickles name it by its public path.
Quantizer.__module__ = "gauntlet"


def as_quantizer(name: str, value: object) -> Quantizer:
    if isinstance(value, Quantizer):
        return value
    if not isinstance(value, str):
        raise _checks.wrong_type(name, "a Quantizer or its text", value)
    return Quantizer(value)
