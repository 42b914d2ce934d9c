# PyTorch's compiler over its own options: a pytest suite that knows nothing of Gauntlet but the
# GAUNTLET_* variables.
axes:
  gpu: [cpu, h100]
  fullgraph: [off, on]
  dynamic: [off, on]
  cudagraphs: [off, on]
  sparse: [dense, csr]

exclude:
  - when: gpu == cpu and cudagraphs == on
    reason: CUDA graphs need CUDA

suites:
  compile:
    run: [python3, -m, pytest, test_compile.py, -q, -p, "no:cacheprovider", "--junitxml={junit}",
          -o, junit_family=xunit1]
    timeout: 5m

tiers:
  full: {strength: all, must_run: gpu == h100}
  pr: {strength: 2, must_run: gpu == h100}

waivers:
  - test: test_matmul*
    when: sparse == csr and fullgraph == on
    reason: torch.compile breaks the graph at a sparse tensor, which fullgraph forbids
    owner: compiler
    expires: 2027-12-31
