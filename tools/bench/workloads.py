"""The work that both sides do. `rows.py` says which figures are compared."""

from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).absolute().parents[2]
GRAPHS = ROOT / "suites/models/full"

# Linear layers in one call: enough of the short ones to hide what a call itself costs.
ONE_ROW_LAYERS = 16
LARGE_LAYERS = 4

# Architectures of tools/models/zoo.py, each with its batch.
COMMON = (
    ("resnet50", 1),
    ("resnet50", 64),
    ("efficientnet_b0", 32),
    ("convnext_tiny", 32),
    ("vit_base_patch16_224", 32),
    ("swin_tiny_patch4_window7_224", 32),
    ("bert", 32),
    ("whisper_encoder", 8),
    ("wav2vec2", 8),
)
FURTHER = (
    ("mobilenetv3_large_100", 64),
    ("regnety_032", 32),
    ("densenet121", 32),
    ("inception_v3", 32),
    ("mixer_b16_224", 32),
    ("poolformer_s12", 32),
    ("mobilevit_s", 32),
    ("segformer", 8),
    ("deeplab", 8),
    ("depth_anything", 8),
    ("unet_3d", 2),
    ("detr", 8),
    ("yolo", 16),
    ("r3d_18", 8),
    ("x3d", 8),
    ("hifigan", 8),
    ("conv_tasnet", 8),
    ("t5_encoder", 16),
    ("deberta", 16),
    ("gemma", 4),
    ("vae_decoder", 4),
    ("dit", 8),
)

# Architectures and forms of tools/models/cpu_models.py, each with the error that it may have. A
# code that rounds the other way changes all that follows it.
ON_CPU = (
    ("minilm", "fp32", 1e-4),
    ("bert", "fp32", 1e-4),
    ("detr", "fp32", 1e-4),
    ("resnet18", "fp32", 1e-4),
    ("minilm", "int8", 0.05),
    ("minilm", "qdq", 0.15),
    ("resnet18", "qdq", 0.05),
    ("resnet18", "qlinear", 0.05),
    ("smollm2_token", "int4", 1e-4),
    ("smollm2_prompt", "int4", 1e-4),
)


@dataclass(frozen=True)
class Workload:
    name: str
    # A graph of suites/models/full; if there is none, synthetic.py makes one from `recipe`.
    graph: str = ""
    recipe: tuple[str, ...] = ()
    # The graph on which outputs are compared, if the weights of `graph` are too many to write.
    compared_graph: str = ""
    # Sizes for `--dim`, and other arguments of `gauntlet bench`.
    sizes: dict[str, int | str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)
    # MODULE.FUNCTION in peers/, and the error that `gauntlet check` may find against its outputs.
    peer: str = ""
    tolerance: float = 0.01
    threads: int = 0  # of each side on the CPU; 0 for all

    def model_in(self, folder: Path) -> Path:
        return GRAPHS / f"{self.graph}.onnx" if self.graph else folder / "model.onnx"


def stable_diffusion(height: int, width: int) -> list[Workload]:
    latent: dict[str, int | str] = {"batch": 2, "height": height, "width": width, "text_tokens": 77}
    halved: dict[str, int | str] = {
        f"{name}_{level}": -(-size // 2**level)
        for name, size in (("height", height), ("width", width))
        for level in (1, 2, 3)
    }
    image: dict[str, int | str] = {"image_height": 8 * height, "image_width": 8 * width}
    return [
        Workload("sd15_unet_inpaint", "sd15_unet_inpaint", sizes=latent | halved, peer="sd15.unet"),
        Workload(
            "sd15_controlnet", "sd15_controlnet", sizes=latent | image, peer="sd15.controlnet"
        ),
    ]


def language_models(small: bool) -> list[Workload]:
    length = 16 if small else 4096

    def step(batch: int) -> Workload:
        tokens, prompt = ("3", "9") if small else ("64", "2016")
        return Workload(
            f"llama_decode_b{batch}",
            "llama_1b",
            flags=("--generate", tokens, "--prompt-length", prompt, "--batch", str(batch)),
            peer="transformer.llama_step",
            tolerance=0.02,
        )

    return [
        Workload(
            "modernbert_4x4096",
            "modernbert",
            sizes={"batch": 2 if small else 4, "sequence": length},
            peer="transformer.modernbert",
            tolerance=0.02,
        ),
        Workload(
            "llama_prefill_4096",
            "llama_1b_prompt",
            sizes={"batch": 1, "sequence": length},
            peer="transformer.llama_prompt",
            tolerance=0.02,
        ),
        step(1),
        step(32),
        replace(
            step(1),
            name="llama_decode_int4",
            settings={"quant": "int4-weight"},
            peer="transformer.llama_int4_step",
        ),
    ]


def on_few_threads() -> list[Workload]:
    return [
        Workload(
            f"cpu_{architecture}_{form}_t{threads}",
            recipe=("for_cpu", architecture, form),
            settings={"gpu": "cpu"},
            peer="on_cpu.onnx_runtime",
            tolerance=tolerance,
            threads=threads,
        )
        for architecture, form, tolerance in ON_CPU
        for threads in (1, 2)
    ]


def all_workloads(small: bool) -> list[Workload]:
    """Those whose peers compile longest come first. `small` is for trying the tool on a CPU."""
    with_rivals = {workload.name: workload for workload in against_others(small)}
    from_python = [
        replace(with_rivals[like], name=name, peer=f"from_python.{peer}", flags=flags)
        for name, like, peer, flags in (
            ("torch_flux_fp8", "flux_fp8", "flux_fp8", ()),
            ("torch_flux_bf16", "flux_bf16", "flux", ()),
            ("torch_resnet50_b64", "resnet50_b64", "architecture", ("--back-to-back",)),
            ("torch_minilm_64x256", "minilm_64x256", "minilm", ("--back-to-back",)),
            ("python_call", "minilm_1x128", "module_call", ()),
        )
    ]
    return [*with_rivals.values(), *from_python]


def against_others(small: bool) -> list[Workload]:
    flux = Workload(
        "flux_bf16",
        "flux_dev_shallow" if small else "flux_dev",
        compared_graph="flux_dev_shallow",
        sizes={
            "batch": 1,
            "image_tokens": 16 if small else 4096,
            "text_tokens": 8 if small else 512,
        },
        peer="flux.bf16",
        tolerance=0.05,
    )
    minilm = Workload(
        "minilm_1x128", "minilm_l6", sizes={"batch": 1, "sequence": 128}, peer="minilm.compiled"
    )
    one_row = Workload(
        "linear_int8",
        recipe=("layers", str(ONE_ROW_LAYERS), *(("256", "512") if small else ("3072", "18432"))),
        sizes={"rows": 1},
        flags=("--back-to-back",),
        settings={"quant": "int8-weight", "cudagraph": "on"},
        peer="linear.dense",
        tolerance=0.03,
    )
    two_of_four = replace(
        one_row,
        name="linear_2_4",
        recipe=(
            "pruned_layers",
            str(LARGE_LAYERS),
            *(("256", "512") if small else ("3072", "12288")),
        ),
        sizes={"rows": 32 if small else 4608},
        settings={"sparse": "2:4", "cudagraph": "on"},
        tolerance=0.01,
    )
    return [
        replace(
            flux, name="flux_fp8", settings={"quant": "fp8-row"}, peer="flux.fp8", tolerance=0.15
        ),
        *(stable_diffusion(9, 8) if small else stable_diffusion(93, 128)),
        flux,
        *language_models(small),
        *(
            Workload(
                f"{name}_b{batch}",
                recipe=("exported", name, "1" if small else str(batch)),
                peer="architectures.compiled",
                tolerance=0.02,
            )
            for name, batch in COMMON + FURTHER
        ),
        Workload(
            "distilgpt2",
            "distilgpt2",
            flags=("--generate", "12" if small else "512"),
            peer="gpt2.generate",
            tolerance=1e-4,
        ),
        minilm,
        replace(
            minilm,
            name="minilm_64x256",
            sizes={"batch": 2, "sequence": 16} if small else {"batch": 64, "sequence": 256},
            peer="minilm.compiled_warm",
        ),
        replace(
            minilm,
            name="minilm_shapes",
            sizes={"batch": "1..2", "sequence": "8..16"}
            if small
            else {"batch": "1..16", "sequence": "8..256"},
            flags=("--shapes", "5" if small else "500"),
            peer="minilm.eager_pass",
        ),
        one_row,
        replace(
            one_row,
            name="linear_int4",
            settings={"quant": "int4-weight", "cudagraph": "on"},
            peer="linear.int4",
            tolerance=0.05,
        ),
        Workload(
            "clebsch_gordan",
            recipe=("clebsch_gordan",),
            sizes={"batch": 256 if small else 2**20},
            settings={"sparse": "codegen"},
            peer="contraction.fastest",
            tolerance=1e-4,
        ),
        two_of_four,
        replace(
            two_of_four,
            name="linear_2_4_dense",
            settings={"sparse": "dense", "cudagraph": "on"},
            peer="",
        ),
        replace(
            minilm,
            name="minilm_cpu",
            graph="",
            recipe=("widened", "minilm_l6"),
            settings={"gpu": "cpu"},
            peer="minilm.onnx_runtime",
            tolerance=1e-4,
        ),
        *on_few_threads(),
    ]
