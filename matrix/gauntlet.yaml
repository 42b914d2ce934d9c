# yaml-language-server: $schema=gauntlet.schema.json
# The engine's matrix: the one source of cells for `gauntlet run`, bundles and `bazel test`.
axes:
  gpu: [cpu, t4, a100, a100-80gb, a10g, rtx3090, l4, l20, l40s, rtx4090, h100, h20, h200, b200,
        rtx5090, titan-xp, v100]
  dtype: [model, fp32, tf32, fp16, bf16]
  shapes: [auto, static, dynamic]
  quant: [none, int8-weight, int8-dynamic, int4-weight, fp8-weight, fp8-tensor, fp8-row, fp8-block,
          mxfp8, nvfp4, auto]
  sparse: [auto, dense, csr, codegen, "2:4"]
  cudagraph: [auto, on, off]
  fusion: [on, off]
  autotune: [off, max]
  layout: [auto, nchw, channels-last]
  fullgraph: [off, on]

exclude:
  - when: gpu == cpu and cudagraph == on
    reason: CUDA graphs need CUDA

suites: {}

refusals:
  - when: gpu in [titan-xp, v100]
    reason: CUDA 13 does not compile for these architectures

tiers:
  pr: {strength: 2, must_run: "gpu in [cpu, h100]"}
  nightly:
    strength: 2
    groups: [{axes: [quant, shapes, cudagraph], strength: 3}]
    must_run: gpu in [cpu, h100]

slurm:
  - {when: gpu != cpu, args: ["--gres=gpu:{gpu}:1"]}
