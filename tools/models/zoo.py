"""Well-known architectures at full size, for finding those on which Gauntlet is slow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import timm
import torch
import transformers
import written_networks
from torch import Tensor, nn
from torch.nn import functional
from torch_models import Recipe, randomize


def recipe_of(model: nn.Module, call: Callable[..., Any], inputs: Sequence[Tensor]) -> Recipe:
    names = {f"input_{i}": "" for i in range(len(inputs))}
    return Recipe(model, call, names, {"output": ""}, lambda: inputs, ())


def hidden_states(model: nn.Module, *inputs: Tensor) -> Recipe:
    return recipe_of(model, lambda m, *x: m(*x).last_hidden_state, inputs)


def vision(architecture: str, batch: int) -> Recipe:
    model: Any = timm.create_model(architecture)
    images = torch.randn(batch, *model.pretrained_cfg["input_size"]).half()
    return recipe_of(model, lambda m, x: m(x), [images])


def on_tokens(model: nn.Module, batch: int, length: int) -> Recipe:
    recipe = hidden_states(
        model, torch.randint(3, 999, (batch, length)), torch.ones(batch, length).long()
    )
    recipe.inputs = {"input_ids": "", "attention_mask": ""}
    return recipe


def bert(batch: int) -> Recipe:
    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    return on_tokens(model, batch, 384)


def whisper_encoder(batch: int) -> Recipe:
    config = transformers.WhisperConfig(
        d_model=768,
        encoder_layers=12,
        encoder_attention_heads=12,
        encoder_ffn_dim=3072,
        decoder_layers=1,
        decoder_attention_heads=12,
    )
    encoder = transformers.WhisperModel(config).encoder
    return hidden_states(encoder, torch.randn(batch, 80, 3000).half())


def wav2vec2(batch: int) -> Recipe:
    model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config())
    return hidden_states(model, torch.randn(batch, 160_000).half())


def t5_encoder(batch: int) -> Recipe:
    """Each head adds a bias of its own to its scores."""
    config = transformers.T5Config(
        d_model=768, d_ff=2048, num_layers=8, num_heads=12, feed_forward_proj="gated-gelu"
    )
    return on_tokens(transformers.T5EncoderModel(config), batch, 512)


def deberta(batch: int) -> Recipe:
    config = transformers.DebertaV2Config(
        vocab_size=32000,
        hidden_size=768,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=3072,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        position_biased_input=False,
        norm_rel_ebd="layer_norm",
    )
    return on_tokens(transformers.DebertaV2Model(config), batch, 512)


def gemma(batch: int) -> Recipe:
    """Heads of 256, in four layers of a narrower Gemma."""
    config = transformers.GemmaConfig(
        vocab_size=8000,
        hidden_size=1536,
        intermediate_size=6144,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=1,
        use_cache=False,
    )
    return on_tokens(transformers.GemmaModel(config), batch, 2048)


def segmentation(model: nn.Module, batch: int) -> Recipe:
    def at_full_size(m: nn.Module, x: Tensor) -> Tensor:
        return functional.interpolate(m(x).logits, x.shape[2:], mode="bilinear")

    return recipe_of(model, at_full_size, [torch.randn(batch, 3, 512, 512).half()])


def segformer(batch: int) -> Recipe:
    config = transformers.SegformerConfig(num_labels=19)
    return segmentation(transformers.SegformerForSemanticSegmentation(config), batch)


def deeplab(batch: int) -> Recipe:
    """On MobileNetV2, whose last depthwise convolutions are dilated."""
    config = transformers.MobileNetV2Config(output_stride=8, num_labels=21, tf_padding=False)
    return segmentation(transformers.MobileNetV2ForSemanticSegmentation(config), batch)


def depth_anything(batch: int) -> Recipe:
    """With a sigmoid at its end: random weights might leave nothing after a ReLU."""
    config = transformers.DepthAnythingConfig(depth_estimation_type="metric")
    model = transformers.DepthAnythingForDepthEstimation(config)
    images = torch.randn(batch, 3, 518, 518).half()
    return recipe_of(model, lambda m, x: m(x).predicted_depth, [images])


def detr(batch: int) -> Recipe:
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    model = transformers.DetrModel(transformers.DetrConfig(backbone_config=backbone))
    return hidden_states(model, torch.randn(batch, 3, 640, 640).half())


def hifigan(batch: int) -> Recipe:
    model = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig())
    return recipe_of(model, lambda m, x: m(x), [torch.randn(batch, 256, 80).half()])


def vae_decoder(batch: int) -> Recipe:
    """Stable Diffusion's, to 256x256."""
    import diffusers  # slow to import, and most architectures do without it

    model = diffusers.AutoencoderKL(
        down_block_types=4 * ("DownEncoderBlock2D",),
        up_block_types=4 * ("UpDecoderBlock2D",),
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    ).decoder
    return recipe_of(model, lambda m, x: m(x), [torch.randn(batch, 4, 32, 32).half()])


def dit(batch: int) -> Recipe:
    """Six layers of DiT-XL/2, whose heads are of 72, on a 64x64 latent."""
    import diffusers

    def denoise(m: nn.Module, x: Tensor, steps: Tensor, labels: Tensor) -> Tensor:
        return m(x, steps, labels).sample

    model = diffusers.DiTTransformer2DModel(num_layers=6, sample_size=64)
    latents = torch.randn(batch, 4, 64, 64).half()
    return recipe_of(model, denoise, [latents, *torch.randint(9, (2, batch))])


def written(network: Callable[[], nn.Module], shape: Sequence[int], batch: int) -> Recipe:
    return recipe_of(network(), lambda m, x: m(x), [torch.randn(batch, *shape).half()])


NOT_OF_TIMM: dict[str, Callable[[int], Recipe]] = {
    "bert": bert,
    "whisper_encoder": whisper_encoder,
    "wav2vec2": wav2vec2,
    "t5_encoder": t5_encoder,
    "deberta": deberta,
    "gemma": gemma,
    "segformer": segformer,
    "deeplab": deeplab,
    "depth_anything": depth_anything,
    "detr": detr,
    "hifigan": hifigan,
    "vae_decoder": vae_decoder,
    "dit": dit,
    "yolo": partial(written, written_networks.OneStageDetector, (3, 640, 640)),
    "r3d_18": partial(written, written_networks.r3d_18, (3, 16, 112, 112)),
    "x3d": partial(written, written_networks.x3d, (3, 16, 224, 224)),
    "unet_3d": partial(written, written_networks.VolumeUnet, (1, 64, 64, 64)),
    "conv_tasnet": partial(written, written_networks.ConvTasNet, (1, 32_000)),
}


def build(architecture: str, batch: int) -> Recipe:
    """In fp16, and with the same weights and inputs in every process. Any other name is timm's."""
    torch.manual_seed(0)
    recipe = NOT_OF_TIMM.get(architecture, partial(vision, architecture))(batch)
    randomize(recipe.model)
    if architecture == "t5_encoder":
        # T5 does not scale its scores: trained queries are that much smaller.
        for name, parameter in recipe.model.named_parameters():
            if name.endswith(".q.weight"):
                parameter.data /= 8
    recipe.model.half().eval()
    return recipe
