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
  # Whose plan also runs step by step on both the GPU and the interpreter. Older GPUs are emulated.
  both_ways: [itself, t4, a100, l4]

exclude:
  - when: gpu == cpu and cudagraph == on
    reason: CUDA graphs need CUDA

suites:
  # The spine on the devices that run it, and then on every other GPU.
  models:
    bazel: //suites/models
    absent_gpu: interpret
    axes:
      gpu: all
      dtype: [model, fp16, bf16, tf32]
      shapes: [static, dynamic]
      quant: [none, int8-dynamic, fp8-row]
      sparse: [auto, csr]
      cudagraph: [on, off]
      fusion: [on, off]
  kernels:
    bazel: //suites/kernels
    absent_gpu: interpret
    axes: {gpu: all, shapes: [dynamic, static], cudagraph: [on, off]}
  dynamic_shapes:
    bazel: //suites/dynamic_shapes
    absent_gpu: interpret
    axes: {gpu: [cpu, h100, h200], shapes: all, cudagraph: [on, off]}
  cudagraph:
    bazel: //suites/cudagraph
    absent_gpu: interpret
    axes: {gpu: [cpu, h100, h200], shapes: [static, dynamic], cudagraph: all}
  quantization:
    bazel: //suites/quantization
    absent_gpu: interpret
    axes:
      gpu: all
      quant: &schemes [int8-dynamic, int8-weight, int4-weight, fp8-weight, fp8-tensor, fp8-row, fp8-block,
              mxfp8, nvfp4]
      dtype: [fp16, bf16, model]
      shapes: [dynamic, static]
      cudagraph: [off, on]
  generation:
    bazel: //suites/generation
    absent_gpu: interpret
    axes:
      gpu: all
      quant: [none, int8-dynamic, int4-weight, fp8-row]
      dtype: [model, fp16, bf16]
      shapes: [dynamic, static]
      cudagraph: [on, off]
  generation_in_every_scheme:
    bazel: //suites/generation
    absent_gpu: interpret
    axes: {gpu: [cpu, h100, h200, b200], quant: all, dtype: [fp16, bf16], cudagraph: [auto, off]}
  decoders:
    bazel: //suites/generation:decoders
    axes: {gpu: [cpu], dtype: [model, fp16], shapes: [auto, static], fusion: [on, off]}
  decoders_on_gpus:
    bazel: //suites/generation:decoders
    absent_gpu: interpret
    timeout: 20m
    axes:
      gpu: [t4, h100, h200]
      dtype: [model, fp16]
      cudagraph: [auto, off]
      fusion: [on, off]
  sparse:
    bazel: //suites/sparse
    absent_gpu: interpret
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
    absent_gpu: interpret
    axes:
      gpu: [cpu, t4, rtx4090, h100, h200]
      dtype: [model, fp16, tf32]
      shapes: [dynamic, static]
      cudagraph: [on, off]
      fusion: [on, off]
      autotune: all
      layout: [nchw, channels-last]
  conformance:
    bazel: //suites/conformance
    timeout: 30m
    axes: {gpu: [cpu, h100, h200], fusion: [on, off]}
  instructions:
    bazel: //suites/instructions
    timeout: 10m
    axes: {gpu: [h100, h200]}
  kernels_both_ways:
    bazel: //suites/kernels
    timeout: 20m
    axes: {gpu: [h100, h200], both_ways: all, shapes: [dynamic, static]}
  models_both_ways:
    bazel: //suites/models
    timeout: 20m
    axes:
      gpu: [h100, h200]
      both_ways: all
      dtype: [model, fp16, bf16, tf32]
      shapes: [static, dynamic]
      quant: [none, int8-dynamic, fp8-row]
      sparse: [auto, csr]
      fusion: [on, off]
  quantization_both_ways:
    bazel: //suites/quantization
    timeout: 20m
    axes:
      gpu: [h100, h200]
      both_ways: all
      quant: *schemes
      dtype: [fp16, bf16, model]
      shapes: [dynamic, static]
  sparse_both_ways:
    bazel: //suites/sparse
    timeout: 20m
    axes:
      gpu: [h100, h200]
      both_ways: all
      sparse: all
      dtype: [model, fp16, bf16]
      quant: [none, int8-dynamic, fp8-row, fp8-tensor, int4-weight]
  # It fills the GPU's memory on purpose, so it must not share a GPU through --jobs-per-gpu.
  large:
    bazel: //suites/large
    absent_gpu: compile
    timeout: 10m
    axes: {gpu: [cpu, h100, h200], shapes: [dynamic, static]}
  sweep:
    bazel: //suites/sweep
    absent_gpu: compile
    timeout: 20m
    axes: {gpu: [h100, h200]}
  families:
    bazel: //suites/families
    absent_gpu: interpret
    timeout: 20m
    axes:
      gpu: [cpu, t4, a100, l4, h100, h200, b200]
      dtype: [model, fp16]
      shapes: [dynamic, static]
      fusion: [on, off]
      layout: [nchw, channels-last]
  # Small on the CPU and the interpreter, and at full size on a GPU.
  pytorch_programs:
    bazel: //suites/pytorch:programs
    framework: pytest
    absent_gpu: interpret
    axes: {gpu: [cpu, rtx4090, h100, h200]}
  pytorch_architectures:
    bazel: //suites/pytorch:architectures
    framework: pytest
    axes: {gpu: [cpu, h100, h200]}
  pytorch_operators:
    bazel: //suites/pytorch:operators
    framework: pytest
    axes: {gpu: [cpu], shapes: [static, dynamic]}
  pytorch_on_a_gpu:
    bazel: //suites/pytorch:on_a_gpu
    framework: pytest
    axes: {gpu: [h100, h200]}

refusals:
  - when: gpu in [titan-xp, v100]
    reason: CUDA 13 does not compile for these architectures

tiers:
  # Pairwise on the devices that run it, and one demanding cell for each other GPU.
  pr:
    strength: 2
    suites: [models, kernels, dynamic_shapes, cudagraph, quantization, sparse, downstream,
             generation, decoders]
    when: >-
      gpu in [cpu, h100, h200] or (dtype == fp16 and quant == fp8-row and shapes == dynamic and
      sparse != csr and cudagraph == on and fusion != off)
    pin: &pins
      # Pairs alone might give each type a quantizer or no fusion, and only these cells are tight.
      - {gpu: h100, dtype: model, quant: none, fusion: on}
      - {gpu: h100, dtype: tf32, quant: none, fusion: on}
      - {gpu: h100, dtype: fp16, quant: none, fusion: on}
      - {gpu: h100, dtype: bf16, quant: none, fusion: on}
      - {gpu: h200, dtype: model, quant: none, fusion: on}
      - {gpu: h200, dtype: tf32, quant: none, fusion: on}
      - {gpu: h200, dtype: fp16, quant: none, fusion: on}
      - {gpu: h200, dtype: bf16, quant: none, fusion: on}
    must_run: gpu in [cpu, h100]
  nightly:
    strength: 2
    groups: [{axes: [quant, shapes, cudagraph], strength: 3}]
    pin: *pins
    must_run: gpu in [cpu, h100]
