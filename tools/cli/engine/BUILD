load("//tools/build:cc.bzl", "cc_library")
load("//tools/build:sh_test.bzl", "sh_test")

# The commands that use the engine.
cc_library(
    name = "engine",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    as_one_file = True,
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//bridge:engine_results",
        "//engine/api",
        "//engine/api:model_access",
        "//engine/backends/cuda",
        "//engine/backends/cuda/libraries",
        "//engine/cases",
        "//engine/check",
        "//engine/check:check_models",
        "//engine/check:roofline",
        "//engine/compare:loss",
        "//engine/ir",
        "//engine/onnx:inspect",
        "//engine/program",
        "//engine/state",
        "//engine/target:probe",
        "//engine/types",
        "//engine/types:status",
        "//matrix:properties",
        "//matrix/base",
        "//matrix/formats",
        "//matrix/result",
        "//matrix/run",
        "//matrix/spec",
        "//support:quantile",
        "//support:write_file",
        "//tools/cli:ad_hoc",
        "//tools/cli:command",
        "//tools/cli:run_output",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:json",
    ],
    alwayslink = True,
)

sh_test(
    name = "commands_test",
    srcs = ["commands_test.sh"],
    args = ["$(rootpath //tools/cli:gauntlet)"],
    data = [
        "//suites/generation:models",
        "//suites/models/cases:bert",
        "//suites/models/cases:gpt2_past",
        "//suites/models/full",
        "//tools/cli:gauntlet",
    ],
)
