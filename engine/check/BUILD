load("//tools/build:cc.bzl", "cc_library", "cc_test")

# What `check`, `bench` and the suites judge models with.
package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "check",
    srcs = [
        "decoder_mask.cc",
        "decoder_mask.h",
        "exact_outputs.cc",
        "latency.cc",
        "repeated_calls.cc",
        "sample_inputs.cc",
        "size_formula.cc",
        "tolerance.cc",
    ],
    hdrs = [
        "exact_outputs.h",
        "latency.h",
        "repeated_calls.h",
        "sample_inputs.h",
        "size_formula.h",
        "tolerance.h",
    ],
    deps = [
        "//engine/api",
        "//engine/base:scalars",
        "//engine/compare",
        "//engine/ir",
        "//engine/program",
        "//engine/shape",
        "//engine/types",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
)

# For `check` and the suites.
cc_library(
    name = "definition",
    srcs = ["definition.cc"],
    hdrs = ["definition.h"],
    deps = [
        "//engine/compiler",
        "//engine/eval",
        "//engine/ir",
        "//engine/program",
        "//engine/quant",
        "//engine/sparse",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

# The policy of `check`.
cc_library(
    name = "check_models",
    srcs = [
        "automatic.cc",
        "check_models.cc",
        "index_ranges.cc",
        "index_ranges.h",
        "judge_engine.cc",
        "judge_loss.cc",
        "measured_cell.cc",
        "model_checker.cc",
        "model_data.cc",
        "oracle.cc",
        "own_overflow.cc",
        "own_overflow.h",
        "size_advice.cc",
        "small_values.cc",
        "survey.cc",
        "verdict.cc",
    ],
    hdrs = [
        "automatic.h",
        "check_models.h",
        "judge_engine.h",
        "judge_loss.h",
        "measured_cell.h",
        "model_checker.h",
        "model_data.h",
        "oracle.h",
        "size_advice.h",
        "small_values.h",
        "survey.h",
        "verdict.h",
    ],
    as_one_file = True,
    deps = [
        ":check",
        ":definition",
        "//engine/api",
        "//engine/api:model_access",
        "//engine/backends/cuda/interpreted:session",
        "//engine/base:scalars",
        "//engine/cases",
        "//engine/compare",
        "//engine/compare:loss",
        "//engine/eval",
        "//engine/ir",
        "//engine/program",
        "//engine/quant",
        "//engine/reduce",
        "//engine/reference",
        "//engine/tune",
        "//engine/types",
        "//engine/types:status",
        "//support:quantile",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:re2",
    ],
)

cc_test(
    name = "check_test",
    size = "small",
    srcs = [
        "check_models_test.cc",
        "exact_outputs_test.cc",
        "sample_inputs_test.cc",
    ],
    data = ["//suites/models/cases:bert"],
    deps = [
        ":check",
        ":check_models",
        "//engine/api:model_access",
        "//engine/base:scalars",
        "//engine/cases",
        "//engine/ir",
        "//engine/program",
        "//engine/testing:onnx_text",
        "//engine/testing:shorthands",
        "//engine/types",
        "//support:write_file",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "roofline",
    srcs = ["roofline.cc"],
    hdrs = ["roofline.h"],
    deps = [
        "//engine/api",
        "//engine/api:model_access",
        "//engine/target:peaks",
        "//engine/threads",
        "//engine/types:status",
    ],
)

cc_test(
    name = "roofline_test",
    size = "small",
    srcs = ["roofline_test.cc"],
    deps = [
        ":roofline",
        "//engine/target",
        "@gauntlet_libs//:gtest_main",
    ],
)

# The manual quotes the opening comment.
exports_files(
    [
        "judge_engine.cc",
        "small_values.cc",
    ],
    visibility = ["//tools/manual:__pkg__"],
)
