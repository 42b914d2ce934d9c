"""Architectures of timm and transformers, with random weights, against eager PyTorch."""

from collections.abc import Callable
from typing import Any

import common
import gauntlet.torch
import pytest
import torch
from torch.utils import _pytree

# By the side of the image.
TIMM = {
    64: "resnet18 resnext26ts regnety_002 densenet121 efficientnet_b0 mobilenetv3_small_050 "
    "convnext_atto convnextv2_atto ghostnet_050 repvgg_a0 nf_regnet_b0 poolformer_s12 "
    "mobilevit_xxs edgenext_xx_small pvt_v2_b0",
    224: "vit_tiny_patch16_224 swin_tiny_patch4_window7_224 mixer_s32_224 levit_128s "
    "eva02_tiny_patch14_224",
}
SMALL = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "vocab_size": 200,
    "pad_token_id": 0,
}
DECODER = SMALL | {"num_key_value_heads": 2, "head_dim": 16}
TWO_HALVES = {
    "d_model": 64,
    "vocab_size": 200,
    "pad_token_id": 0,
    **{f"{half}_layers": 2 for half in ("encoder", "decoder")},
    **{f"{half}_attention_heads": 4 for half in ("encoder", "decoder")},
    **{f"{half}_ffn_dim": 128 for half in ("encoder", "decoder")},
}


def text() -> dict[str, torch.Tensor]:
    mask = torch.ones(2, 19, dtype=torch.int64)
    mask[1, 14:] = 0
    return {"input_ids": torch.randint(3, 200, (2, 19)) * mask, "attention_mask": mask}


def translation() -> dict[str, torch.Tensor]:
    return text() | {"decoder_input_ids": torch.randint(3, 200, (2, 7))}


def image() -> dict[str, torch.Tensor]:
    return {"pixel_values": torch.randn(2, 3, 64, 64)}


def spectrogram() -> dict[str, torch.Tensor]:
    ids = torch.randint(3, 200, (2, 7))
    return {"input_features": torch.randn(2, 80, 60), "decoder_input_ids": ids}


TRANSFORMERS: dict[str, tuple[dict[str, Any], Callable[[], dict[str, torch.Tensor]]]] = {
    "albert": (SMALL, text),
    "bart": (TWO_HALVES, translation),
    "bert": (SMALL, text),
    "bloom": (SMALL, text),
    "clip_vision_model": (SMALL | {"image_size": 64, "patch_size": 16}, image),
    "deberta-v2": (SMALL | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}, text),
    "dinov2": (SMALL | {"image_size": 32, "patch_size": 16}, image),
    "gemma2": (DECODER | {"sliding_window": 8}, text),
    "gpt2": (SMALL, text),
    "gpt_neox": (SMALL, text),
    "llama": (DECODER, text),
    "mistral": (DECODER | {"sliding_window": 8}, text),
    "mixtral": (DECODER | {"num_local_experts": 4}, text),
    "modernbert": (SMALL | {"local_attention": 8}, text),
    "qwen3": (DECODER, text),
    "roberta": (SMALL, text),
    "segformer": ({"depths": [1, 1, 1, 1]}, image),
    "t5": (
        {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 3, "vocab_size": 200},
        translation,
    ),
    "whisper": (TWO_HALVES | {"max_source_positions": 30}, spectrogram),
}
# Every other architecture must have none.
FALLBACKS = {"mixtral": {"transformers.grouped_mm_fallback", "aten._grouped_mm", "aten.histc"}}


@pytest.fixture
def agrees(gauntlet_options: dict[str, Any], record_property: Any) -> Any:
    device = "cpu" if gauntlet_options.get("gpu", "cpu") == "cpu" else "cuda"

    @torch.no_grad()
    def check(name: str, model: torch.nn.Module, inputs: dict[str, torch.Tensor]) -> None:
        # Scales that start at 0 or 1e-6 would hide whole branches.
        for tensor in (*model.parameters(), *model.buffers()):
            if tensor.is_floating_point() and tensor.numel() > 1 and tensor.std() == 0:
                tensor += 0.3 * torch.rand_like(tensor)
        model = model.eval().to(device)
        inputs = {key: tensor.to(device) for key, tensor in inputs.items()}
        torch.compiler.reset()
        with gauntlet.torch.record() as recording:
            actual = torch.compile(model, backend="gauntlet", options=gauntlet_options)(**inputs)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            expected = model(**inputs)
        pairs = zip(_pytree.tree_leaves(actual), _pytree.tree_leaves(expected), strict=True)
        error = max(common.error_of(a, b) for a, b in pairs if isinstance(b, torch.Tensor))
        record_property("gauntlet.metric.error", error)
        record_property("gauntlet.metric.fallbacks", len(recording.fallbacks))
        print(f"{name}: error {error:.1e}, {recording.graphs} graphs, {recording.fallbacks}")
        assert error < 1e-4
        assert recording.counters.calls > 0
        assert {fallback.what for fallback in recording.fallbacks} <= FALLBACKS.get(name, set())

    torch.manual_seed(0)
    return check


@pytest.mark.parametrize(
    ("name", "side"), [(name, side) for side, names in TIMM.items() for name in names.split()]
)
def test_timm(name: str, side: int, agrees: Any) -> None:
    import timm

    agrees(name, timm.create_model(name), {"x": torch.randn(2, 3, side, side)})


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(name: str, agrees: Any) -> None:
    import transformers

    sizes, make_inputs = TRANSFORMERS[name]
    config = transformers.AutoConfig.for_model(name, **sizes)
    agrees(name, transformers.AutoModel.from_config(config), make_inputs())
