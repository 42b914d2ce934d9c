#!/usr/bin/env bash
# A Bazel test that runs a pytest file with Debian's Python, or skips visibly without what it needs.
# Usage: pytest.sh FILE [MODULE | /PROGRAM]...
set -euo pipefail

file=$1
shift
python=/usr/bin/python3
for need in pytest "$@"; do
  if [[ $need == /* ]]; then [[ -x $need ]]; else "$python" -c "import $need" 2>/dev/null; fi && continue
  echo "skipped: needs $need, which .ci/install-packages installs"
  [[ -z ${GAUNTLET_REQUIRE_TOOLS:-} ]] || exit 1
  echo "<testsuite><testcase name='$file'><skipped message='needs $need'/></testcase></testsuite>" >"$XML_OUTPUT_FILE"
  exit 0
done
exec "$python" -B -m pytest "$file" -p no:cacheprovider --junitxml="$XML_OUTPUT_FILE" --basetemp="$TEST_TMPDIR/pytest"
