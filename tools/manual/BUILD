load("//tools/build:sh_test.bzl", "sh_test")

sh_test(
    name = "reference_test",
    size = "small",
    srcs = ["//matrix/testing:pytest.sh"],
    args = ["$(rootpath reference_test.py)"],
    data = [
        "reference.py",
        "reference_test.py",
        "//docs:commands.md",
        "//docs:exact-rules.md",
        "//docs:matrix-keys.md",
        "//engine/check:judge_engine.cc",
        "//engine/check:small_values.cc",
        "//engine/compare:dwarfing.cc",
        "//engine/state:find_logits.cc",
        "//engine/tune:quantization_tuner.cc",
        "//matrix:gauntlet.schema.json",
        "//matrix/formats:build_events.cc",
        "//matrix/formats:junit_reader.cc",
        "//matrix/gate:rule_changes.cc",
        "//matrix/history:sameness.cc",
        "//matrix/remote:bundle_files.cc",
        "//matrix/store:merge.h",
        "//suites/harness:both_ways.cc",
        "//suites/instructions:form.h",
        "//tools/cli:gauntlet",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)

sh_test(
    name = "tutorials_test",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath tutorials_test.py)",
        "numpy",
    ],
    data = [
        "quick_steps.py",
        "tutorial.py",
        "tutorials_test.py",
        "//docs:tutorial-gate.md",
        "//docs:tutorial-kernel.md",
        "//docs:tutorial-ship.md",
        "//engine/backends/cuda/kernels:sort.cuh",
        "//suites/kernels",
        "//tools/cli:gauntlet",
        "//tools/cli/tests:onnx_models.py",
        "//tools/cli/tests:project.py",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)
