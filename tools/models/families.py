"""Tiny models of many families. Each builder gives a recipe, and the shapes of its data sets."""

from collections.abc import Callable
from typing import Any

import diffusers
import language
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torch_models import Recipe, Shape

Family = tuple[Recipe, list[Shape]]

VOCABULARY = 67
ENCODER = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
TEXT = ENCODER | {"vocab_size": VOCABULARY, "max_position_embeddings": 48, "pad_token_id": 1}
DECODER = TEXT | {
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 4,
    "use_cache": False,
}
SEQ2SEQ = {
    "vocab_size": VOCABULARY,
    "d_model": 16,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
    "use_cache": False,
}


def auto(kind: str, head: Any = transformers.AutoModel, **sizes: Any) -> nn.Module:
    """With eager=True, attention is spelled out by the model rather than by the exporter."""
    eager = sizes.pop("eager", False)
    config = transformers.AutoConfig.for_model(kind, **sizes)
    model: nn.Module = head.from_config(
        config, **({"attn_implementation": "eager"} if eager else {})
    )
    return model


def first(result: Any) -> Any:
    return result if isinstance(result, Tensor) else result[0]


def family(
    model: nn.Module,
    inputs: dict[str, str],
    make_inputs: Callable[..., list[Tensor]],
    shapes: list[Shape],
    call: Callable[..., Any] | None = None,
) -> Family:
    """The first shape is the one to trace at. By default, inputs are passed by name."""

    def by_name(m: nn.Module, *tensors: Tensor) -> Any:
        return first(m(**dict(zip(inputs, tensors, strict=True))))

    return Recipe(model, call or by_name, inputs, {"output": ""}, make_inputs, shapes[0]), shapes[
        1:
    ]


def tokens(batch: int, length: int) -> list[Tensor]:
    """Every row but the first ends in padding."""
    mask = (torch.arange(length) < length - torch.arange(batch)[:, None]).long()
    return [torch.randint(3, VOCABULARY, (batch, length)), mask]


def text(kind: str, sizes: dict[str, Any], **more: Any) -> Callable[[], Family]:
    inputs = {"input_ids": "batch sequence", "attention_mask": "batch sequence"}
    return lambda: family(auto(kind, **sizes | more), inputs, tokens, [(4, 10), (1, 7), (3, 13)])


def translator(kind: str, **sizes: Any) -> Callable[[], Family]:
    inputs = {
        "input_ids": "batch source",
        "attention_mask": "batch source",
        "decoder_input_ids": "batch target",
    }
    return lambda: family(
        auto(kind, **sizes),
        inputs,
        lambda b, s, t: [*tokens(b, s), tokens(b, t)[0]],
        [(4, 10, 6), (1, 7, 3), (3, 13, 9)],
    )


def images(
    build: Callable[[], nn.Module], size: int | None = None, unit: int = 1, **options: Any
) -> Callable[[], Family]:
    """Of that size, or else of any multiple of `unit`."""
    shapes: list[Shape] = [(4, 10, 14), (1, 8, 8), (2, 11, 9)]
    return lambda: family(
        build(),
        {"image": "batch" if size else "batch _ height width"},
        lambda b, h, w: [torch.randn(b, 3, size or h * unit, size or w * unit)],
        shapes,
        lambda m, x: first(m(x, **options)),
    )


def vision(kind: str, size: int | None = None, unit: int = 2, **sizes: Any) -> Callable[[], Family]:
    return images(lambda: auto(kind, **sizes, **({"image_size": size} if size else {})), size, unit)


def sounds(
    build: Callable[[], nn.Module], call: Callable[..., Any] | None = None
) -> Callable[[], Family]:
    return lambda: family(
        build(),
        {"samples": "batch length"},
        lambda b, n: [torch.randn(b, n)],
        [(4, 300), (1, 256), (2, 411)],
        call or (lambda m, x: first(m(x))),
    )


def gpt2_eager() -> Family:
    sizes = {"vocab_size": VOCABULARY, "n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 48}
    model: Any = auto("gpt2", transformers.AutoModelForCausalLM, eager=True, **sizes)
    return language.decoder_recipe(model), [(1, 7, 0), (2, 1, 13), (3, 5, 18)]


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, 8)
        self.lstm = nn.LSTM(8, 12, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(24, 10, batch_first=True)
        self.tags = nn.Linear(10, 5)

    def forward(self, input_ids: Tensor) -> Tensor:
        return functional.log_softmax(
            self.tags(self.gru(self.lstm(self.embed(input_ids))[0])[0]), -1
        )


class Experts(nn.Module):
    """Routes each token to two of four experts, so sizes depend on data."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, 8)
        self.router = nn.Linear(8, 4)
        self.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))

    def forward(self, input_ids: Tensor) -> Tensor:
        x = self.embed(input_ids).flatten(0, 1)
        weights, chosen = self.router(x).softmax(-1).topk(2)
        result = torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            rows, slot = torch.where(chosen == number)
            update = expert(x[rows]) * weights[rows, slot, None]
            result = result.scatter_add(0, rows[:, None].expand_as(update), update)
        return result


def ids_only(build: Callable[[], nn.Module]) -> Callable[[], Family]:
    shapes: list[Shape] = [(4, 10), (1, 7), (3, 13)]
    return lambda: family(
        build(), {"input_ids": "batch sequence"}, lambda b, s: tokens(b, s)[:1], shapes
    )


class Detector(nn.Module):
    """A feature pyramid with pooling, upsampling and a top-k head."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.Hardswish())
        self.down = nn.Sequential(
            nn.MaxPool2d(3, 2, ceil_mode=True),
            nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=4),
            nn.PReLU(8),
        )
        self.head = nn.Sequential(
            nn.AvgPool2d(3, 1, 1, count_include_pad=False), nn.Conv2d(16, 5, 1), nn.Mish()
        )

    def forward(self, x: Tensor) -> Tensor:
        fine = self.stem(x)
        coarse = functional.interpolate(self.down(fine), fine.shape[2:], mode="bilinear")
        boxes = self.head(torch.cat([fine, coarse], 1)).flatten(2).transpose(1, 2)
        best = boxes[..., 4].topk(6).indices
        result: Tensor = boxes.gather(1, best[..., None].expand(-1, -1, 5))
        return result


class Warper(nn.Module):
    """A spatial transformer, then super-resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.locate = nn.Sequential(
            nn.Conv2d(3, 6, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Tanh()
        )
        self.enlarge = nn.Sequential(
            nn.ReflectionPad2d(1),
            nn.Conv2d(3, 8, 3),
            nn.InstanceNorm2d(8, affine=True),
            nn.PixelShuffle(2),
            nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2),
            nn.ELU(),
            nn.Upsample(scale_factor=0.5, mode="bicubic"),
        )

    def forward(self, x: Tensor) -> Tensor:
        theta = self.locate(x).view(-1, 2, 3) + torch.eye(2, 3)
        grid = functional.affine_grid(theta, list(x.shape), align_corners=False)
        result: Tensor = self.enlarge(functional.grid_sample(x, grid, align_corners=False))
        return result


def video() -> Family:
    model = nn.Sequential(
        nn.Conv3d(3, 6, 3, (1, 2, 2), 1),
        nn.BatchNorm3d(6),
        nn.ReLU(),
        nn.MaxPool3d(2),
        nn.ConvTranspose3d(6, 4, 2, 2),
        nn.GroupNorm(2, 4),
        nn.Upsample(scale_factor=(1, 2, 2), mode="trilinear"),
    )
    shapes: list[Shape] = [(4, 6, 10, 14), (1, 4, 8, 8), (2, 5, 11, 9)]
    return family(
        model,
        {"input": "batch _ frames height width"},
        lambda b, *s: [torch.randn(b, 3, *s)],
        shapes,
    )


def whisper() -> Family:
    special = dict.fromkeys(
        ["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1
    )
    sizes: dict[str, Any] = (
        SEQ2SEQ
        | special
        | {"num_mel_bins": 8, "max_source_positions": 12, "max_target_positions": 24}
    )
    inputs = {"input_features": "batch", "decoder_input_ids": "batch target"}
    shapes: list[Shape] = [(4, 6), (1, 3), (2, 9)]
    return family(
        auto("whisper", **sizes),
        inputs,
        lambda b, t: [torch.randn(b, 8, 24), tokens(b, t)[0]],
        shapes,
    )


def waveform_encoder(kind: str, **more: Any) -> Callable[[], Family]:
    convolutions = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3)}
    positions = {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    return sounds(lambda: auto(kind, **ENCODER | convolutions | positions | more))


def vocoder() -> Family:
    config = transformers.SpeechT5HifiGanConfig(
        model_in_dim=8,
        upsample_initial_channel=16,
        upsample_rates=[4, 2],
        upsample_kernel_sizes=[8, 4],
        resblock_kernel_sizes=[3],
        resblock_dilation_sizes=[[1, 3]],
    )
    shapes: list[Shape] = [(4, 10), (1, 7), (2, 13)]
    return family(
        transformers.SpeechT5HifiGan(config),
        {"spectrogram": "batch frames"},
        lambda b, n: [torch.randn(b, n, 8)],
        shapes,
    )


def spectrogram(model: nn.Module, samples: Tensor) -> Any:
    bins = torch.stft(samples, 32, 16, window=torch.hann_window(32), return_complex=False)
    return model((bins.square().sum(-1) + 0.1).log())


def autoencoder() -> nn.Module:
    model: nn.Module = diffusers.AutoencoderKL(
        block_out_channels=(4, 8),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        norm_num_groups=2,
    )
    return model


def sd3() -> Family:
    model = diffusers.SD3Transformer2DModel(
        sample_size=16,
        in_channels=4,
        out_channels=4,
        num_layers=2,
        attention_head_dim=4,
        num_attention_heads=2,
        joint_attention_dim=12,
        caption_projection_dim=8,
        pooled_projection_dim=6,
        pos_embed_max_size=16,
        qk_norm="rms_norm",
    )
    inputs = {
        "hidden_states": "batch",
        "encoder_hidden_states": "batch text_tokens",
        "pooled_projections": "batch",
        "timestep": "batch",
    }

    def make_inputs(batch: int, length: int) -> list[Tensor]:
        return [
            torch.randn(batch, 4, 8, 6),
            torch.randn(batch, length, 12),
            torch.randn(batch, 6),
            10 * torch.rand(batch),
        ]

    return family(model, inputs, make_inputs, [(4, 6), (1, 3), (2, 9)])


def dit() -> Family:
    model = diffusers.DiTTransformer2DModel(
        num_attention_heads=2,
        attention_head_dim=4,
        num_layers=1,
        sample_size=8,
        num_embeds_ada_norm=10,
    )

    def make_inputs(batch: int) -> list[Tensor]:
        return [
            torch.randn(batch, 4, 8, 8),
            torch.randint(10, (batch,)),
            torch.randint(10, (batch,)),
        ]

    return family(
        model,
        dict.fromkeys(["hidden_states", "timestep", "class_labels"], "batch"),
        make_inputs,
        [(4,), (1,), (3,)],
    )


FAMILIES: dict[str, Callable[[], Family]] = {
    # Text.
    "llama": text("llama", DECODER),
    "mistral": text("mistral", DECODER, sliding_window=5, eager=True),
    "gemma2": text("gemma2", DECODER, eager=True),
    "gpt_neox": text("gpt_neox", TEXT, use_cache=False),
    "gpt2_eager": gpt2_eager,
    "bloom": text(
        "bloom",
        {"vocab_size": VOCABULARY, "hidden_size": 16, "n_layer": 1, "n_head": 2},
        use_cache=False,
    ),
    "roberta": text("roberta", TEXT, eager=True),
    "mpnet": text("mpnet", TEXT),
    "deberta": text(
        "deberta-v2", TEXT, relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=8
    ),
    "clip_text": text("clip_text_model", TEXT, bos_token_id=0, eos_token_id=2),
    "t5": translator(
        "t5",
        vocab_size=VOCABULARY,
        d_model=16,
        d_kv=8,
        d_ff=24,
        num_layers=1,
        num_heads=2,
        feed_forward_proj="gated-gelu",
        use_cache=False,
    ),
    "bart": translator("bart", **SEQ2SEQ, max_position_embeddings=48),
    "tagger": ids_only(Tagger),
    "experts": ids_only(Experts),
    # Vision.
    "resnet": vision("resnet", unit=3, embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1]),
    "mobilenet": vision("mobilenet_v2", 64, depth_multiplier=0.1, finegrained_output=False),
    "convnext": vision("convnext", unit=3, num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
    "vit": images(
        lambda: auto("vit", **ENCODER, image_size=16, patch_size=4),
        unit=4,
        interpolate_pos_encoding=True,
    ),
    "swin": vision(
        "swin", 32, embed_dim=8, depths=[2, 1], num_heads=[2, 2], window_size=4, mlp_ratio=1.5
    ),
    "segformer": vision(
        "segformer",
        unit=4,
        head=transformers.AutoModelForSemanticSegmentation,
        num_encoder_blocks=2,
        depths=[1, 1],
        sr_ratios=[2, 1],
        hidden_sizes=[8, 16],
        patch_sizes=[7, 3],
        strides=[4, 2],
        num_attention_heads=[1, 2],
        mlp_ratios=[2, 2],
        decoder_hidden_size=8,
    ),
    "detector": images(Detector),
    "warper": images(Warper),
    "video": video,
    # Audio.
    "whisper": whisper,
    "wav2vec2": waveform_encoder("wav2vec2"),
    "conformer": waveform_encoder(
        "wav2vec2-conformer", conv_depthwise_kernel_size=5, max_source_positions=64
    ),
    "vocoder": vocoder,
    "keywords": sounds(
        lambda: nn.Sequential(nn.Conv1d(17, 8, 3), nn.GLU(1), nn.AvgPool1d(2)), spectrogram
    ),
    # Diffusion.
    "autoencoder": images(autoencoder, unit=2),
    "sd3": sd3,
    "dit": dit,
}
