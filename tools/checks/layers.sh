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

includes() { "$(tools/toolchain/install lint)/bin/python" -B tools/checks/includes.py "$@"; }

no_folders_include_each_other() { includes circles; }

targets_compile_their_own_folder_and_declare_their_includes() {
  includes borrowed_files undeclared_includes
}

support_needs_no_other_layer() {
  gives 'labels(deps, //support/...) ^ (//... - //support/... - //tools/build:all)'
}

the_engine_needs_no_other_layer() {
  gives 'labels(deps, //engine/...) ^ (//matrix/... + //dashboards/... + //tools/... - //tools/build:all)'
}

the_matrix_needs_only_the_engines_targets() {
  gives 'labels(deps, //matrix/... + //dashboards/... + //tools/cli:all) ^ //engine/...' \
    //engine/target:{probe,target}
}

the_dashboards_cannot_write_the_store() {
  gives 'visible(//dashboards/server, //matrix/store + //matrix/ingest + //matrix/run + //matrix/runner + //matrix/gate + //matrix/client + //matrix/service)'
}

the_gate_links_no_runner() {
  gives 'deps(//matrix/gate:gate) ^ (//matrix/run + //matrix/runner + //matrix/remote + //matrix/diagnose)'
}

the_command_links_no_example() { gives 'deps(//tools/cli:gauntlet) ^ //examples/...'; }

only_the_documented_targets_are_public() {
  gives 'attr(visibility, //visibility:public, //...)' //engine/api:{api,metrics} //engine/python:wheel \
    //matrix:properties //matrix/bazel:run_cells //tools/cli:gauntlet //tools/package:package
}

run_checks no_folders_include_each_other targets_compile_their_own_folder_and_declare_their_includes \
  support_needs_no_other_layer the_engine_needs_no_other_layer the_matrix_needs_only_the_engines_targets \
  the_dashboards_cannot_write_the_store the_gate_links_no_runner the_command_links_no_example \
  only_the_documented_targets_are_public
