"""The models that are timed on the CPU: in fp32, or as ONNX Runtime's quantizers leave them."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
import zoo
from export_quantized import METHODS, Feed, Method, static
from exporting import export_dynamo
from onnxruntime.quantization import QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch_models import Recipe, randomize


def minilm(batch: int) -> Recipe:
    import full_size  # it imports diffusers, which is slow

    return zoo.on_tokens(full_size.minilm_l6(), batch, 128)


def smollm2(tokens: int, batch: int) -> Recipe:
    """SmolLM2-135M without a cache. It gives the logits of the last token."""
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        use_cache=False,
    )
    return zoo.recipe_of(
        transformers.LlamaForCausalLM(config),
        lambda m, ids: m(ids, logits_to_keep=1).logits,
        [torch.randint(3, 999, (batch, tokens))],
    )


def four_bits(source: Path, target: Path, _: list[Feed]) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


ARCHITECTURES: dict[str, Callable[[int], Recipe]] = zoo.NOT_OF_TIMM | {
    "minilm": minilm,
    "resnet18": partial(zoo.vision, "resnet18"),
    "smollm2_token": partial(smollm2, 1),
    "smollm2_prompt": partial(smollm2, 64),
}

FORMS: dict[str, Method] = {
    "int8": METHODS["dynamic"],
    "qdq": static(activation_type=QuantType.QUInt8, per_channel=True, reduce_range=True),
    "qlinear": METHODS["qoperator"],
    "int4": four_bits,
}


def build(architecture: str, form: str) -> onnx.ModelProto:
    """With a batch of one and random weights. `form` is fp32 or one of FORMS."""
    torch.manual_seed(0)
    recipe = ARCHITECTURES[architecture](1)
    randomize(recipe.model)
    recipe.model.eval()
    inputs = [x.float() if x.is_floating_point() else x for x in recipe.make_inputs()]
    recipe.make_inputs = lambda: inputs
    model = export_dynamo(recipe).model_proto
    if form == "fp32":
        return model
    # The quantizers transpose some weights, and would trip over the shapes that these state.
    del model.graph.value_info[:]
    feed = {name: np.asarray(x) for name, x in zip(recipe.inputs, inputs, strict=True)}
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "source.onnx"), Path(folder, "target.onnx")
        onnx.save(model, source)
        FORMS[form](source, target, [feed])
        return onnx.load(target)
