#!/usr/bin/env bash
# Unpacks the wheel into the test's scratch folder, and runs pytest with it.
# Usage: run_pytest.sh PYTHON WHEEL [ARGUMENT...]
set -euo pipefail

python=$1 wheel=$2
shift 2
scratch=$(mktemp -d -p "${TEST_TMPDIR:-/tmp}")
trap 'rm -rf "$scratch"' EXIT
"$python" -m zipfile -e "$wheel" "$scratch/site"
chmod +x "$scratch/site/gauntlet/bin/gauntlet"
export PYTHONPATH=$scratch/site${PYTHONPATH:+:$PYTHONPATH} GAUNTLET_CACHE=$scratch/cache
export TORCHINDUCTOR_CACHE_DIR=$scratch/inductor
"$python" -m pytest --rootdir=. -p no:cacheprovider -p no:logging --basetemp="$scratch/pytest" \
  ${XML_OUTPUT_FILE:+"--junitxml=$XML_OUTPUT_FILE"} "$@"
