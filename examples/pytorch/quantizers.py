"""Quantizers as values: an equal one compiles nothing, and a different one does."""

import pickle

import common
import gauntlet
import gauntlet.torch
import torch

SCHEMES = ("fp8-tensor", "fp8-block", "mxfp8", "nvfp4")


@torch.no_grad()
def run(setting: common.Setting) -> dict[str, float]:
    rows, depth, width = (4608, 3072, 12288) if setting.is_full_size else (16, 128, 128)
    layer = setting.build(lambda: torch.nn.Linear(depth, width), torch.bfloat16)
    x = torch.randn(rows, depth, device=setting.device, dtype=torch.bfloat16)
    expected = layer(x).relu()

    @torch.compile(backend="gauntlet", fullgraph=True, options=setting.options)
    def project(x: torch.Tensor, quantizer: gauntlet.Quantizer) -> torch.Tensor:
        return quantizer.linear(x, layer.weight, layer.bias).relu()

    figures: dict[str, float] = {"compiles_for_new": 0, "compiles_for_equal": 0}
    for scheme in SCHEMES:
        quantizer = gauntlet.Quantizer(scheme)
        with gauntlet.torch.record() as new:
            figures[f"error_{scheme}"] = common.error_of(project(x, quantizer), expected)
        with gauntlet.torch.record() as equal:
            project(x, gauntlet.Quantizer(str(quantizer)))
            project(x, pickle.loads(pickle.dumps(quantizer)))
        figures["compiles_for_new"] += new.counters.compiles
        figures["compiles_for_equal"] += equal.graphs + equal.counters.compiles
    return figures


if __name__ == "__main__":
    common.main(run, __doc__)
