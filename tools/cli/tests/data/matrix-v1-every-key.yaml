x-base: &base {timeout: 10m, retries: 1}
axes:
  gpu: [cpu, l4]
  mode: {values: [on, off, null], default: off}
  n: [1.10, "2:4"]
exclude:
  - {when: gpu == cpu and mode == on, reason: needs CUDA}
build: [make]
suites:
  a:
    <<: *base
    run: [pytest, "--mode={mode}", {junit}]
    env: {X: "{gpu}"}
    axes: {gpu: all, mode: [on, off]}
    shards: 2
  b: {bazel: //b, absent_gpu: compile, when: gpu != cpu}
tiers:
  pr: {strength: 1, must_run: "gpu in [cpu]", pin: [{gpu: l4}], budget: 1h30m}
  nightly: {strength: all, groups: [{axes: [gpu, n], strength: 2}], suites: [a]}
waivers:
  - {test: "*x*", when: n == 1.10, reason: r, owner: o, expires: 2027-03-01}
refusals: [{when: mode == off, reason: r, strict: no}]
slurm: [{args: ["--gres=gpu:{gpu}:1"]}]
limits: {latency_ms: 3%}
