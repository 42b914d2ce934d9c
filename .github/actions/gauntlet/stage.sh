#!/usr/bin/env bash
# The commands of action.yml. Jobs hand files to one another through the folder $EXCHANGE.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
bundle=$EXCHANGE/gauntlet-bundle
local_store=.gauntlet/results.db
tier=()
[[ -z $TIER ]] || tier=(--tier "$TIER")
store=()
[[ -z ${STORE:-} ]] || store=(--store "$STORE")
mkdir -p "$EXCHANGE"

unpack() { tar -xf "$EXCHANGE/bundle.tar.xz" -C "$EXCHANGE"; }

# A red cell is for the gate to judge: it may fail on the base too.
run_into() {
  local results=$1 status=0
  rm -f "$results"
  "$bundle/run" "${@:2}" --out "$results" || status=$?
  ((status <= 1)) || exit $status
  # The loader also exits with 1, as when the C library is too old.
  [[ -s $results ]] || {
    echo "::error::The bundle did not start here. It needs Linux on x86-64 with glibc 2.34."
    exit 3
  }
}

ended_in_infrastructure_fault() {
  local own=(--store "$EXCHANGE/$(basename "$1").db") log
  "$bundle/gauntlet" ingest "$1" "${own[@]}" >/dev/null &&
    log=$("$bundle/gauntlet" log --commit "${GITHUB_SHA:-HEAD}" "${own[@]}") &&
    grep -qE '^[^ ].*: failed( \(attempt ([0-9]+) of \2\))?, an infrastructure fault on ' <<<"$log"
}

# Adds to $REQUIRED if there should be earlier results, and there are none.
find_history() {
  local metrics
  if [[ -n ${STORE:-} ]]; then
    metrics=$("$bundle/gauntlet" metrics "${store[@]}") || true
    # A fork has no token, so its results join a copy.
    if [[ -z ${GAUNTLET_TOKEN:-} ]]; then
      mkdir -p "${local_store%/*}"
      "$bundle/gauntlet" backup "${store[@]}" --out $local_store || metrics=
      store=()
    fi
    ! grep -q '^gauntlet_runs [1-9]' <<<"$metrics" || return 0
  elif [[ ! -e $local_store ]] && ! "$here/restore_backup.sh" "${local_store%/*}"; then
    # A new store would hide the backup from later runs.
    echo "::error::The cache has no store, and its backup could not be fetched. Check that the workflow has the permission 'actions: read', and run this job again."
    REQUIRED+=" store=unreachable" KEEP_STORE=false
    return
  elif [[ -e $local_store ]]; then
    return
  fi
  # The change that brings the workflows, and its first run on the main line, have no history.
  if [[ $BASE != "$(git rev-parse HEAD)" ]] && git grep --quiet 'stage: *judge' "$BASE" -- .github/workflows; then
    echo "::error::The main line's results are lost, or out of reach. A run on the default branch starts a new history."
    REQUIRED+=" store=lost"
  fi
}

ingest_everything() {
  local pool report
  "$bundle/gauntlet" ingest "$EXCHANGE"/*.jsonl "${store[@]}" || REQUIRED+=" ingest=failure"
  for pool in $(tr '[],"' ' ' <<<"${POOLS:-}"); do
    compgen -G "$EXCHANGE/pool-$pool-+([0-9]).jsonl" >/dev/null || REQUIRED+=" pool-$pool=silent"
  done
  # A job that is no cell of the matrix may leave a JUnit file, which is named after its suite.
  for report in "$EXCHANGE"/*.xml; do
    [[ -e $report ]] || continue
    "$bundle/gauntlet" ingest "$report" "${tier[@]}" "${store[@]}" --suite "$(basename "$report" .xml)" ||
      REQUIRED+=" ingest=failure"
  done
}

keep_store() {
  [[ ${KEEP_STORE:-} == true && -z ${STORE:-} && -e $local_store ]] || return 0
  [[ -z ${PRUNE_OLDER_THAN:-} ]] || "$bundle/gauntlet" prune --older-than "$PRUNE_OLDER_THAN" ||
    REQUIRED+=" prune=failure"
  echo keep=true >>"${GITHUB_OUTPUT:-/dev/null}"
}

red_comment() { printf '<!-- gauntlet-gate -->\n## Gauntlet: ❌ red\n\n%s\n' "$1" >"$EXCHANGE/comment.md"; }

bundle_stage() {
  local gauntlet=${GAUNTLET:-$here/../../../tools/gauntlet} against=()
  BASE=${BASE:-$("$here/base.sh")}
  # The nightly is free to rotate. Anything else keeps the base's cells.
  [[ $TIER == nightly && -z ${PULL_REQUEST_HEAD:-} ]] || against=(--against "$BASE")
  # The judge is the one to report a store that is lost.
  [[ -n ${STORE:-} || -e $local_store ]] || "$here/restore_backup.sh" "${local_store%/*}" || true
  # Builds and tests have no use for it.
  unset GH_TOKEN
  "$gauntlet" bundle ${MATRIX:+"$MATRIX"} "${tier[@]}" "${against[@]}" "${store[@]}" --out "$EXCHANGE/bundle.tar.xz"
  unpack
  run_into "$EXCHANGE/without-gpu.jsonl" --all
}

run_stage() {
  local results=$EXCHANGE/pool-${POOL:?}-${GITHUB_RUN_ATTEMPT:-1}.jsonl
  unpack
  run_into "$results" --require-gpu
  # Only a job that failed is run again by "Re-run failed jobs".
  if ended_in_infrastructure_fault "$results"; then
    echo "::error::This runner had an infrastructure fault. Re-run the failed jobs."
    exit 3
  fi
}

judge_stage() {
  local flags=() job pattern status=0
  trap 'cat "$EXCHANGE/comment.md" >>"$GITHUB_STEP_SUMMARY"' EXIT
  red_comment "The gate gave no verdict. Its log says why."
  if [[ ! -e $EXCHANGE/bundle.tar.xz ]]; then
    red_comment "Nothing was built."
    cat "$EXCHANGE/comment.md"
    exit 1
  fi
  BASE=${BASE:-$("$here/base.sh")}
  unpack
  find_history
  [[ $REQUIRED == *" store="* ]] || echo history=found >>"${GITHUB_OUTPUT:-/dev/null}"
  ingest_everything
  keep_store
  for job in $REQUIRED; do flags+=(--require "$job"); done
  while read -r pattern; do
    [[ -z $pattern ]] || flags+=("--allow-removed=$pattern")
  done <<<"${ALLOW_REMOVED:-}"
  # The last night still had the tests that pull requests were since allowed to remove.
  [[ $TIER != nightly ]] || flags+=(--allow-removed-in pr)
  [[ ${ALLOW_RULE_CHANGES:-} != true ]] || flags+=(--allow-rule-changes)
  "$bundle/gauntlet" gate --base "$BASE" "${tier[@]}" "${store[@]}" "${flags[@]}" --markdown "$EXCHANGE/comment.md" ||
    status=$?
  # The author of a pull request cannot give the gate a flag.
  if [[ -n ${PULL_REQUEST_HEAD:-} ]] && grep -q '^remedy: .*run the gate with --allow-' "$EXCHANGE/comment.md"; then
    echo "To allow removed tests or weaker rules here, a maintainer adds the label \`rules-approved\`." >>"$EXCHANGE/comment.md"
  fi
  return $status
}

shopt -s extglob
case $STAGE in
  bundle | run | judge) "${STAGE}_stage" ;;
  repeat) "$here/repeat_verdict.sh" ;;
  *)
    echo "the stage is bundle, run, judge or repeat, not '$STAGE'" >&2
    exit 2
    ;;
esac
