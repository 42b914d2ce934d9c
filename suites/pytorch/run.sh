#!/usr/bin/env bash
# Runs one of these suites in a Python that has PyTorch, transformers, diffusers and timm.
# That is $PYTORCH_PYTHON. Without it, a cell on a real GPU takes python3, since the pinned PyTorch
# is for the CPU.
# Usage: run.sh WHEEL FILE...
set -euo pipefail

if [[ -n ${PYTORCH_PYTHON:-} ]]; then
  python=$PYTORCH_PYTHON
elif [[ ${GAUNTLET_GPU:-cpu} != cpu && -z ${GAUNTLET_INTERPRET:-} ]]; then
  python=python3
else
  python=$(tools/toolchain/install models)/bin/python
fi
if [[ -n ${GAUNTLET_INTERPRET:-} && -z ${GAUNTLET_CUDA_PATH:-} ]]; then
  GAUNTLET_CUDA_PATH=$(tools/toolchain/install nvrtc)
  export GAUNTLET_CUDA_PATH
fi
export PYTHONPATH=$PWD/examples/pytorch${PYTHONPATH:+:$PYTHONPATH} HF_HUB_OFFLINE=1
exec engine/python/tests/run_pytest.sh "$python" "$@"
