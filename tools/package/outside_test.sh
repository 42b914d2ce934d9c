#!/usr/bin/env bash
# Uses Gauntlet from outside the checkout as the manual says: as a package, and from another Bazel
# workspace through a git URL. It starts Bazel itself, so .ci/run calls it.
# Usage: outside_test.sh [CHECK...]
# shellcheck disable=SC2329,SC2016  # The checks are called by name, and quote scripts for `bare`.
set -uo pipefail
checkout=$(readlink -f "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..")
cd "$checkout" || exit 1
# shellcheck source=/dev/null
source tools/checks/run_checks.sh
# shellcheck source=/dev/null
source tools/checks/as_the_manual_says.sh
# shellcheck source=/dev/null
source tools/checks/bare.sh

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
home=$scratch/home
environment=$(tools/toolchain/install build) || exit 1
tools/bazel build //tools/package 2>"$scratch/log" || { cat "$scratch/log" && exit 1; }
mkdir -p "$home/bazel-bin/tools/package"
cp bazel-bin/tools/package/gauntlet.tar.gz "$home/bazel-bin/tools/package"

# The other checks use it from a folder with spaces, through a link.
the_package_unpacks_and_checks_a_model() {
  bare "$(blocks install.md 'tar -xf')" || return
  mkdir "$home/links" && mv "$home/gauntlet" "$home/moved here" &&
    ln -s "$home/moved here/bin/gauntlet" "$home/links"
}

the_package_holds_what_it_needs_and_nothing_of_nvidias() {
  bare 'cd "moved here"
    [[ -z $(ldd bin/gauntlet lib/libgauntlet.so | grep "=>" | grep -vE "moved here|/lib(c|m|dl|rt|pthread|resolv)\.so") ]]
    [[ -z $(find . -name "libcu*" ! -name "libcurl*" -o -name "libnv*") ]]
    ls share/licenses/gauntlet/{LICENSE,libabseil-*/LICENSE,libonnx-*/LICENSE,cli11-*/LICENSE} share/gauntlet/dashboards/{grafana,assets}/*
    grep libstdcxx share/licenses/gauntlet/THIRD_PARTY.txt
    source share/bash-completion/completions/gauntlet
    COMP_WORDS=(gauntlet check --tol) COMP_CWORD=2
    _gauntlet
    [[ ${COMPREPLY[*]} == --tolerance ]]'
}

the_manual_links_only_to_what_the_package_has() (
  cd "$home/moved here/share/doc/gauntlet" && python3 -B "$checkout/tools/checks/links.py" ./*.md docs/*.md &&
    grep -F '](../../../../include/gauntlet/engine/api/model.h)' docs/api.md &&
    grep -F '](../../../gauntlet/examples/cmake)' docs/api.md &&
    grep -F 'the gate (in the source: `matrix/gate/gate.cc`)' docs/architecture.md
)

the_package_runs_a_matrix_the_gate_and_the_dashboards() {
  bare "mkdir project && cd project && echo 'def test_it(): pass' >test_it.py
    $(blocks install.md 'gauntlet init')"'
    [[ -s site/index.html ]]
    gauntlet run --commit good
    gauntlet gate --base good --head good
    gauntlet bundle --commit good --out ../bundle.tar && tar -xf ../bundle.tar -C .. && ../gauntlet-bundle/run --out ../results
    echo "def test_it(): assert False" >test_it.py
    gauntlet run --commit bad || [[ $? == 1 ]]
    (gauntlet gate --base good --head bad || [[ $? == 1 ]]) | grep test_it'
}

the_package_finds_nvrtc_in_a_wheel() {
  local wheel=$home/venv/lib/python3.12/site-packages/nvidia/cu13/lib
  mkdir -p "$wheel" "$home/venv/bin" && touch "$home/venv/bin/python3" &&
    cp "$environment"/lib/libnvrtc{.so.13,-builtins.so.13.?} "$wheel" &&
    "$environment/bin/patchelf" --remove-rpath "$wheel/libnvrtc.so.13" || return
  bare 'if gauntlet doctor | grep "NVRTC *missing"; then
      gauntlet doctor | grep "pip install.*nvidia-cuda-nvrtc"
      PATH=$PATH:~/venv/bin
    else
      export GAUNTLET_CUDA_PATH=~/venv
    fi
    gauntlet doctor | grep "NVRTC.*venv"
    gauntlet check "moved here/share/gauntlet/examples/bert" --set gpu=t4 --no-cache --json | grep compiled'
}

cmake_links_the_engine_and_the_manuals_code_runs() {
  mkdir "$home/manual" && cp examples/cmake/CMakeLists.txt "$home/manual" &&
    cp suites/models/cases/bert/model.onnx "$home/manual" || return
  sed -e '/THE_FIRST_BLOCK/{r '<(blocks api.md 'Model::Load') -e 'd}' \
    -e '/THE_SECOND_BLOCK/{r '<(blocks api.md 'context.Prepare') -e 'd}' \
    tools/package/api_manual.cc.in >"$home/manual/embed.cc"
  bare "ln -s 'moved here' gauntlet && cp -R gauntlet/share/gauntlet/examples/cmake example && cd example
    $(blocks api.md CMAKE_PREFIX_PATH) | grep 'last_hidden_state: 256 values'"'
    cd ../manual && cmake -B build -DCMAKE_PREFIX_PATH=~/gauntlet && cmake --build build && build/embed'
}

a_program_of_the_first_release_builds_and_runs() {
  mkdir "$home/first" && cp examples/cmake/CMakeLists.txt "$home/first" &&
    cp engine/api/first_release_program.cc "$home/first/embed.cc" || return
  bare 'cd first && cmake -B build -DCMAKE_PREFIX_PATH="$HOME/moved here" && cmake --build build
    build/embed "../moved here/share/gauntlet/examples/bert/model.onnx" recipe.txt'
}

another_workspace_depends_on_gauntlet_by_git_url() (
  set -ex
  mkdir "$scratch/workspace"
  cd "$scratch/workspace"
  for file in WORKSPACE .bazelrc BUILD gauntlet.yaml; do blocks bazel.md "# $file" >$file; done
  fill_in_git_url WORKSPACE "$scratch/remote"
  cp "$checkout"/{examples/suite/embedding_test.cc,suites/models/cases/bert/model.onnx} .
  trap '"$checkout/tools/bazel" clean --expunge' EXIT
  "$checkout/tools/bazel" test //:embedding_cpu --test_output=errors
  "$checkout/bazel-bin/tools/cli/gauntlet" ingest bazel-testlogs/embedding_cpu/test.xml --commit c --json | grep '"passed":2'
)

checks=("$@")
((${#checks[@]})) || checks=(the_package_unpacks_and_checks_a_model
  the_package_holds_what_it_needs_and_nothing_of_nvidias the_manual_links_only_to_what_the_package_has
  the_package_runs_a_matrix_the_gate_and_the_dashboards the_package_finds_nvrtc_in_a_wheel
  cmake_links_the_engine_and_the_manuals_code_runs a_program_of_the_first_release_builds_and_runs
  another_workspace_depends_on_gauntlet_by_git_url)
run_checks "${checks[@]}"
