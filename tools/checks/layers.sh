#!/usr/bin/env bash
# Checks the layers of docs/architecture.md. Visibility refuses most breaches, but it cannot keep the
# public engine out of the matrix, or notice that it has itself been widened.
# shellcheck disable=SC2329  # The checks are called by name, at the end.
set -uo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." || exit 1
# shellcheck source=/dev/null
source tools/checks/run_checks.sh

# gives QUERY [TARGET...]
gives() {
  local found
  found=$(tools/bazel query --noimplicit_deps "kind(rule, $1)") &&
    diff <(printf '%s\n' "${@:2}" | sort) <(sort <<<"$found")
}

the_engine_needs_no_other_layer() {
  gives 'labels(deps, //engine/...) ^ (//matrix/... + //dashboards/... + //tools/...)'
}

the_matrix_needs_only_the_engines_targets() {
  gives 'labels(deps, //matrix/... + //dashboards/... + //tools/cli:all) ^ //engine/...' \
    //engine/target:{probe,target}
}

the_dashboards_cannot_write_the_store() {
  gives 'visible(//dashboards/server, //matrix/store + //matrix/run + //matrix/gate)'
}

only_the_documented_targets_are_public() {
  gives 'attr(visibility, //visibility:public, //...)' //engine/api:{api,metrics} \
    //matrix:properties //matrix/bazel:run_cells //tools/cli:gauntlet //tools/package:package
}

run_checks the_engine_needs_no_other_layer the_matrix_needs_only_the_engines_targets \
  the_dashboards_cannot_write_the_store only_the_documented_targets_are_public
