#!/usr/bin/env bash
# Installs the wheel as docs/python.md says, in a fresh environment outside the checkout. It starts
# Bazel itself, so .ci/run calls it. The nightly also asks for the check of the git URL.
# Usage: wheel_test.sh [CHECK...]
# shellcheck disable=SC2329,SC2016  # The checks are called by name, and quote scripts for `bare`.
set -uo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." || exit 1
# shellcheck source=/dev/null
source tools/checks/run_checks.sh
# shellcheck source=/dev/null
source tools/checks/as_the_manual_says.sh
# shellcheck source=/dev/null
source tools/checks/bare.sh

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
environment=$(tools/toolchain/install build) && python=$(tools/toolchain/install torch)/bin/python || exit 1

# new_environment ARGUMENT...: for pip. It borrows NumPy and pytest from the pinned Python.
new_environment() {
  rm -rf "$home/a venv" "$home/links" "$home/project"
  "$python" -m venv --system-site-packages --without-pip "$home/a venv" &&
    "$home/a venv/bin/python" -m pip install --no-index --no-compile "$@" && ln -s "a venv/bin" "$home/links"
}

runs_a_model_and_gates_a_project() {
  mkdir "$home/project" && cp suites/models/cases/bert/model.onnx "$home/project" &&
    blocks python.md 'model.counters' >"$home/project/first.py" &&
    blocks python.md 'gauntlet_options' >"$home/project/test_model.py" || return
  bare 'cd project
    source "../a venv/bin/activate"
    python first.py | grep "(1, 4, 32) 1"
    gauntlet check model.onnx --set gpu=cpu --store ../check.db
    gauntlet init --pytest
    gauntlet run --commit good --json | grep -F "\"device\":\"cpu\""
    gauntlet gate --base good --head good
    echo "def test_more(): assert False" >>test_model.py
    gauntlet run --commit bad || [[ $? == 1 ]]
    (gauntlet gate --base good --head bad || [[ $? == 1 ]]) | grep test_more'
}

the_wheel_runs_a_model_and_gates_a_project() {
  tools/bazel build //engine/python:wheel && new_environment bazel-bin/engine/python/*.whl &&
    runs_a_model_and_gates_a_project
}

# PyTorch is not here, so suites/pytorch runs the rest of its Python.
the_readme_installs_the_wheel_and_runs_a_model() {
  mkdir -p "$home"/readme/{bazel-bin/engine/python,suites/models/cases} &&
    cp bazel-bin/engine/python/*.whl "$home/readme/bazel-bin/engine/python" &&
    cp -R suites/models/cases/bert "$home/readme/suites/models/cases" &&
    blocks ../README.md gauntlet.load >"$home/readme/first.py" || return
  (cd "$home/readme" && PIP_DRY_RUN=1 PIP_NO_DEPS=1 PIP_NO_INDEX=1 PIP_IGNORE_INSTALLED=1 \
    PATH=${python%/*}:$PATH bash -ec "$(blocks ../README.md 'pip install' | grep '^pip')") &&
    bare 'cd readme && "../a venv/bin/python" first.py | grep -F "(1, 4, 32)"'
}

the_wheel_shows_nothing_of_its_libraries() {
  bare 'cd "a venv"/lib/python3.12/site-packages
    [[ -z $(ldd gauntlet/{*.so,bin/*} | grep "=>" | grep -vE "/libgauntlet_|/lib(c|m|dl|rt|pthread|resolv|gcc_s)\.so") ]]
    [[ $(nm -DP --defined-only gauntlet/*.so) == "PyInit__native T "+([0-9a-f ]) ]]
    loaded=$(ldd gauntlet/*.so | grep -o "^.libgauntlet_[^ ]*")
    [[ $loaded == *protobuf* && -z $(cd gauntlet/lib && nm -DP --defined-only $loaded | grep -vE "^gauntlet_| A 0|:$|^$") ]]
    ls gauntlet/{py.typed,_native.pyi} gauntlet_engine-*/licenses/{LICENSE,{libabseil,libonnx,nanobind}/LICENSE}'
}

the_wheels_description_links_to_no_file() {
  local description=("$home/a venv"/lib/python3.12/site-packages/gauntlet_engine-*/METADATA)
  grep -F '(in the source: `docs/install.md`)' "${description[0]}" && ! grep -E '\]\([^:#)]+[#)]' "${description[0]}"
}

the_module_and_the_command_find_nvidias_wheels_beside_them() {
  local wheel="$home/a venv/lib/python3.12/site-packages/nvidia/cu13/lib"
  mkdir -p "$wheel" && cp "$environment"/lib/libnvrtc{.so.13,-builtins.so.13.?} "$wheel" &&
    "$environment/bin/patchelf" --remove-rpath "$wheel/libnvrtc.so.13" || return
  bare 'PATH=/usr/bin:/bin
    "a venv/bin/gauntlet" doctor | grep "NVRTC.*a venv"
    "a venv/bin/python" -c "import gauntlet, numpy
gauntlet.load(\"project/model.onnx\", gpu=\"t4\", compile_only=True).prepare(*numpy.ones((3, 1, 4), int))
print(open(\"/proc/self/maps\").read())" | grep "a venv.*libnvrtc"'
}

the_git_url_runs_a_model_and_gates_a_project() {
  echo 'git+GIT_URL@COMMIT' >"$home/requirements.txt"
  fill_in_git_url "$home/requirements.txt" "$home/remote" &&
    new_environment --requirement "$home/requirements.txt" && runs_a_model_and_gates_a_project
}

checks=("$@")
((${#checks[@]})) || checks=(the_wheel_runs_a_model_and_gates_a_project the_readme_installs_the_wheel_and_runs_a_model
  the_wheel_shows_nothing_of_its_libraries the_wheels_description_links_to_no_file
  the_module_and_the_command_find_nvidias_wheels_beside_them)
run_checks "${checks[@]}"
