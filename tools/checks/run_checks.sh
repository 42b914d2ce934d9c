# shellcheck shell=bash
# For scripts that .ci/run calls: runs each named function, and prints the line that it counts.
run_checks() {
  local check log status failures=0
  log=$(mktemp)
  for check in "$@"; do
    # Not in a condition, where `set -e` would do nothing.
    "$check" >"$log" 2>&1
    status=$?
    if ((status == 0)); then
      echo "passed: $check"
    else
      sed 's/^/  /' "$log"
      echo "failed: $check"
      failures=$((failures + 1))
    fi
  done
  rm "$log"
  ((failures == 0))
}
