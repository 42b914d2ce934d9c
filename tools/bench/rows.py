"""The rows of the table: which figure of Gauntlet's is held against which, and the target."""

from dataclasses import dataclass, replace
from typing import Any

from workloads import COMMON, FURTHER, LARGE_LAYERS, ONE_ROW_LAYERS, on_few_threads


@dataclass(frozen=True)
class Row:
    name: str
    workloads: tuple[str, ...]  # their figures add up
    peer: str  # as the table calls it
    target: float | None  # Gauntlet's cost over the peer's, at most
    metric: str = "latency_ms"  # as the dashboards call it
    figure: str = ""  # as both sides call it, if that is different
    divisor: int = 1
    # Another workload of Gauntlet's, to stand in the peer's place.
    against_own: str = ""
    # Or another figure of the same run of Gauntlet's.
    against_figure: str = ""
    # The peer is Gauntlet too, from Python. Its figure is held against its own `against_figure`, or
    # against the peer of `against_own`.
    is_from_python: bool = False

    @property
    def needs(self) -> set[str]:
        return {*self.workloads, self.against_own} - {""}


def per_layer(name: str, workload: str, layers: int, peer: str, target: float) -> Row:
    return Row(name, (workload,), peer, target, figure="back_to_back_ms", divisor=layers)


def from_python(name: str, workload: str, peer: str, target: float | None, **fields: Any) -> Row:
    return Row(name, (workload,), peer, target, is_from_python=True, **fields)


GRAPHED = "torch.compile, CUDA graphs"
TORCHAO = "torch.compile, torchao"
FLOOR = "reading weights and cache once"
WEIGHTS = "packed weights + 3 GiB"

ROWS = [
    Row("minilm_1x128", ("minilm_1x128",), GRAPHED, 0.42),
    Row("minilm_64x256", ("minilm_64x256",), GRAPHED, 0.7),
    Row("minilm_first_result", ("minilm_1x128",), GRAPHED, 0.2, "first_result_ms"),
    Row("minilm_500_shapes", ("minilm_shapes",), "eager", 0.1, "first_pass_ms"),
    Row("flux_bf16", ("flux_bf16",), "torch.compile", 0.9),
    Row("flux_fp8", ("flux_fp8",), TORCHAO, 0.82),
    Row("flux_fp8_first_result", ("flux_fp8",), TORCHAO, 0.07, "first_result_ms"),
    per_layer("linear_int8", "linear_int8", ONE_ROW_LAYERS, "cuBLAS bf16", 0.6),
    per_layer("linear_int4", "linear_int4", ONE_ROW_LAYERS, "PyTorch's int4 kernel", 1.0),
    Row("sd15", ("sd15_controlnet", "sd15_unet_inpaint"), GRAPHED, None),
    Row("distilgpt2", ("distilgpt2",), GRAPHED, None, "tokens_per_second"),
    *(
        row
        for name in ("llama_decode_b1", "llama_decode_b32")
        for row in (
            Row(name, (name,), FLOOR, 1.5, figure="step_ms", against_figure="floor_ms"),
            Row(f"{name}_compiled", (name,), GRAPHED, 0.9, figure="step_ms"),
        )
    ),
    Row(
        "llama_decode_int4",
        ("llama_decode_int4",),
        "Gauntlet, fp16",
        0.6,
        figure="step_ms",
        against_own="llama_decode_b1",
    ),
    Row("llama_prefill_4096", ("llama_prefill_4096",), GRAPHED, 0.65),
    Row("modernbert_4x4096", ("modernbert_4x4096",), GRAPHED, 0.55),
    *(
        Row(f"{name}_b{batch}", (f"{name}_b{batch}",), GRAPHED, target)
        for architectures, target in ((COMMON, 0.9), (FURTHER, 1.0))
        for name, batch in architectures
    ),
    Row("flux_bf16_memory", ("flux_bf16",), WEIGHTS, 1.0, "peak_memory_bytes"),
    Row("flux_fp8_memory", ("flux_fp8",), WEIGHTS, 1.0, "peak_memory_bytes"),
    Row("minilm_cpu", ("minilm_cpu",), "ONNX Runtime", 1.5),
    *(Row(each.name, (each.name,), "ONNX Runtime", 1.5) for each in on_few_threads()),
    Row("clebsch_gordan", ("clebsch_gordan",), "best of CSR, compiled dense", 0.15),
    replace(
        per_layer("sparse_2_4", "linear_2_4", LARGE_LAYERS, "Gauntlet, dense", 0.8),
        against_own="linear_2_4_dense",
    ),
    per_layer("sparse_2_4_cublas", "linear_2_4", LARGE_LAYERS, "cuBLAS bf16", 0.8),
    from_python("python_call", "python_call", "from C++ + 20 us", 1.0, against_figure="allowed_ms"),
    *(
        row
        for name in ("torch_minilm_64x256", "torch_resnet50_b64")
        for row in (
            from_python(
                name,
                name,
                "from ONNX",
                1.1,
                figure="back_to_back_ms",
                against_figure="back_to_back_from_onnx_ms",
            ),
            # Here the GPU also waits while the host checks Dynamo's guards and the weights.
            from_python(f"{name}_one_call", name, "from ONNX", 1.1, against_figure="from_onnx_ms"),
        )
    ),
    from_python(
        "torch_flux_bf16", "torch_flux_bf16", "from ONNX", 1.1, against_figure="from_onnx_ms"
    ),
    from_python(
        "torch_flux_fp8_first_result",
        "torch_flux_fp8",
        TORCHAO,
        0.25,
        metric="first_result_ms",
        against_own="flux_fp8",
    ),
    from_python(
        "torch_flux_fp8_memory",
        "torch_flux_fp8",
        WEIGHTS,
        1.0,
        metric="peak_memory_bytes",
        against_figure="allowed_bytes",
    ),
]
