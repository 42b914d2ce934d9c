#!/usr/bin/env bash
# The commands on models, as a user calls them: exit codes, messages and files.
set -u
gauntlet=$1
cases=suites/models/cases
work=$TEST_TMPDIR
store=(--store "$work/results.db" --commit test)
failures=0

# expect CODE TEXT ARGUMENT...
expect() {
  local output code
  output=$("$gauntlet" "${@:3}" 2>&1)
  code=$?
  [[ $code == "$1" && $output == *"$2"* ]] && return
  printf 'gauntlet %s\n  exited %s; expected %s and "%s":\n%s\n' "${*:3}" "$code" "$1" "$2" "$output"
  failures=$((failures + 1))
}

expect 0 '"ran"' check $cases/bert --set gpu=cpu --json "${store[@]}"
expect 0 'passed' check $cases/bert/model.onnx --set gpu=cpu "${store[@]}"
expect 1 'above the tolerance of 1e-05' check $cases/bert --set gpu=cpu --set quant=int8-dynamic --tolerance 1e-5 "${store[@]}"
expect 2 'sm_70' check $cases/bert --set gpu=v100 "${store[@]}"
expect 1 'MiB more than its' check suites/models/full/flux_dev.onnx --random-weights --set gpu=t4 "${store[@]}"
GAUNTLET_LOG=1 expect 0 'kernels are needed' check $cases/bert --set gpu=t4 "${store[@]}"
expect 0 'an estimate' check $cases/bert --set gpu=l4 --set quant=auto --save-recipe "$work/recipe" "${store[@]}"
expect 0 'passed' check $cases/bert --set gpu=cpu --recipe "$work/recipe" "${store[@]}"

# What infer writes is what check accepts as expected outputs, and another input's outputs are not.
expect 0 '"compiles": 2' infer $cases/bert $cases/bert/test_data_set_{0,1,2} --out "$work/out" --set gpu=cpu --json
mkdir -p "$work/case/test_data_set_0"
cp $cases/bert/model.onnx "$work/case"
cp $cases/bert/test_data_set_1/input_* "$work"/out/1/output_* "$work/case/test_data_set_0"
expect 0 'passed' check "$work/case" --set gpu=cpu "${store[@]}"
cp "$work"/out/2/output_* "$work/case/test_data_set_0"
expect 1 'repeat:' check "$work/case" --set gpu=cpu "${store[@]}"
expect 1 '--threads 1' check "$work/case" --set gpu=cpu --threads 1 "${store[@]}"

# An absent GPU computes only when asked to, but a wrong model passes in no cell.
export CUDA_VISIBLE_DEVICES=''
expect 0 'compiled' check $cases/bert --set gpu=t4 "${store[@]}"
expect 1 'the model is wrong' check "$work/case" --set gpu=t4 "${store[@]}"
expect 1 '--interpret' check "$work/case" --set gpu=t4 --interpret "${store[@]}"
expect 0 'an interpreted t4' infer $cases/bert $cases/bert/test_data_set_1 --out "$work/t4" --set gpu=t4 --interpret
cp "$work"/t4/0/output_* "$work/case/test_data_set_0"
expect 0 'passed' check "$work/case" --set gpu=cpu "${store[@]}"
expect 0 '"interpreted"' check "$work/case" --set gpu=t4 --interpret --json "${store[@]}"
expect 2 'has 0.01 s; --interpret-budget raises it' check suites/models/full/minilm_l6.onnx --random-weights --set gpu=t4 --interpret --interpret-budget 0.01 "${store[@]}"
expect 2 'needs --interpret' check $cases/bert --interpret-budget 5 "${store[@]}"
expect 2 'needs a GPU model' check $cases/bert --set gpu=cpu --interpret "${store[@]}"

# y = (x - x) / (x - x)
base64 -d >"$work/nan.onnx" <<<CAk6RQoOCgF4CgF4EgF6IgNTdWIKDgoBegoBehIBeSIDRGl2EgFnWg8KAXgSCgoICAESBAoCCAJiDwoBeRIKCggIARIECgIIAkIECgAQEw==
expect 0 "output 'y' is all NaN" check "$work/nan.onnx" --set gpu=cpu "${store[@]}"

expect 0 '"latency_ms"' bench $cases/bert --dim batch=2 --set gpu=cpu --seconds 0 --json
expect 0 'onednn:matmul:f32' bench $cases/bert --set gpu=cpu --seconds 0 --trace "$work/trace.json"
expect 0 '"back_to_back_ms"' bench $cases/bert --set gpu=cpu --seconds 0 --back-to-back --json
expect 0 '"sequence": 9' bench $cases/bert --set gpu=cpu --shapes 8 --dim sequence=8..9 --json
expect 0 'tokens per second (5 after' bench $cases/gpt2_past --set gpu=cpu --generate 5
decoder=(suites/generation/models/llama.onnx --set gpu=cpu)
expect 0 '"share_of_floor"' bench "${decoder[@]}" --generate 3 --batch 2 --prompt-length 9 --json
expect 0 'attention:' bench "${decoder[@]}" --generate 3 --profile --set quant=auto
expect 0 'x launch' bench $cases/bert --set gpu=cpu --seconds 0 --profile
expect 0 '"arithmetic": "f32"' bench $cases/bert --set gpu=cpu --seconds 0 --profile --json
expect 0 '"distance"' bench $cases/bert --set gpu=cpu --seconds 0 --profile --json
expect 2 'need --generate' bench "${decoder[@]}" --batch 2
expect 0 $'59 33 33 33 33 33 33 66\n33' generate "${decoder[@]}" --prompt 5,17,42,8,33 --prompt 3,4 --stop 66
expect 2 'capacity of 4' generate "${decoder[@]}" --prompt 5,17 --tokens 3 --capacity 4
expect 2 "'Hello' is not a token id" generate "${decoder[@]}" --prompt Hello
expect 2 'needs a decoder' bench $cases/bert --set gpu=cpu --generate 5
expect 0 'NVRTC' doctor

head -c 5000 $cases/bert/model.onnx >"$work/cut.onnx"
expect 2 'cut.onnx' check "$work/cut.onnx" "${store[@]}"
expect 2 'minilm_l6.onnx.data' bench suites/models/full/minilm_l6.onnx
expect 2 "did you mean 'quant'" check $cases/bert --set qant=fp8-row "${store[@]}"
expect 2 "did you mean 'fp8-row'" check $cases/bert --set quant=fp8row "${store[@]}"
expect 2 "no dimension 'bach'" bench $cases/bert --dim bach=2
expect 2 "no pass 'fuse'" check $cases/bert --disable-pass fuse "${store[@]}"
cp -f $cases/bert/test_data_set_0/input_1.pb "$work/case/test_data_set_0"
expect 2 'attention_mask' infer "$work/case" "$work/case/test_data_set_0" --out "$work/bad"

exit $((failures > 0))
