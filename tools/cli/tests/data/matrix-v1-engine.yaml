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

suites:
  # The spine on the devices that run it, and then on every other GPU.
  models:
    bazel: //suites/models
    absent_gpu: compile
    axes:
      gpu: all
      dtype: [model, fp16, bf16]
      shapes: [static, dynamic]
      quant: [none, int8-dynamic, fp8-row]
      sparse: [auto, csr]
      cudagraph: [on, off]
      fusion: [on, off]
  dynamic_shapes:
    bazel: //suites/dynamic_shapes
    absent_gpu: compile
    axes: {gpu: [cpu, h100, h200], shapes: all, cudagraph: [on, off]}
  cudagraph:
    bazel: //suites/cudagraph
    absent_gpu: compile
    axes: {gpu: [cpu, h100, h200], shapes: [static, dynamic], cudagraph: all}
  quantization:
    bazel: //suites/quantization
    absent_gpu: compile
    axes:
      gpu: all
      quant: [int8-dynamic, int8-weight, int4-weight, fp8-weight, fp8-tensor, fp8-row, fp8-block,
              mxfp8, nvfp4]
      dtype: [fp16, bf16, model]
      shapes: [dynamic, static]
      cudagraph: [off, on]
  sparse:
    bazel: //suites/sparse
    absent_gpu: compile
    axes:
      gpu: [cpu, t4, l4, h100, h200]
      sparse: all
      dtype: [model, fp16, bf16]
      quant: [none, int8-dynamic, fp8-row, fp8-tensor, int4-weight]
      shapes: [static, dynamic]
      cudagraph: [on, off]
  downstream:
    bazel: //suites/downstream
    axes: {gpu: [cpu], shapes: all}
  ops:
    bazel: //suites/ops
    absent_gpu: compile
    axes:
      gpu: [cpu, t4, rtx4090, h100]
      dtype: [model, fp16, tf32]
      shapes: [dynamic, static]
      cudagraph: [on, off]
      fusion: [on, off]
      autotune: all
      layout: [nchw, channels-last]
  conformance:
    bazel: //suites/conformance
    timeout: 30m
    axes: {gpu: [cpu, h100], fusion: [on, off]}
  large:
    bazel: //suites/large
    absent_gpu: compile
    timeout: 10m
    axes: {gpu: [cpu, h100], shapes: [dynamic, static]}
  families:
    bazel: //suites/families
    absent_gpu: compile
    timeout: 20m
    axes:
      gpu: [cpu, h100, h200]
      dtype: [model, fp16]
      shapes: [dynamic, static]
      fusion: [on, off]
      layout: [nchw, channels-last]

refusals:
  - when: gpu in [titan-xp, v100]
    reason: CUDA 13 does not compile for these architectures

tiers:
  # Pairwise on the devices that run it, and one demanding cell for each other GPU.
  pr:
    strength: 2
    suites: [models, dynamic_shapes, cudagraph, quantization, sparse, downstream]
    when: >-
      gpu in [cpu, h100] or (dtype == fp16 and quant == fp8-row and shapes == dynamic and
      sparse != csr and cudagraph == on and fusion != off)
    must_run: gpu in [cpu, h100]
  nightly:
    strength: 2
    groups: [{axes: [quant, shapes, cudagraph], strength: 3}]
    must_run: gpu in [cpu, h100]

slurm:
  - {when: gpu != cpu, args: ["--gres=gpu:{gpu}:1"]}
