load("//tools/build:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "both_ways",
    testonly = True,
    srcs = ["both_ways.cc"],
    hdrs = ["both_ways.h"],
    deps = [
        "//engine/backends/cuda",
        "//engine/backends/cuda/device",
        "//engine/backends/cuda/interpreted:session",
        "//engine/base:scalars",
        "//engine/program",
        "//engine/runtime",
        "//engine/target:probe",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "both_ways_test",
    size = "small",
    srcs = ["both_ways_test.cc"],
    deps = [
        ":both_ways",
        "//engine/base:scalars",
        "//engine/ir",
        "//engine/testing:onnx_text",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "harness",
    testonly = True,
    srcs = [
        "cell_test.cc",
        "coverage_log.cc",
        "coverage_log.h",
        "definition.cc",
    ],
    hdrs = [
        "cell_test.h",
        "definition.h",
    ],
    visibility = ["//suites:__subpackages__"],
    deps = [
        ":both_ways",
        "//bridge:engine_results",
        "//engine/api",
        "//engine/api:model_access",
        "//engine/backends/cuda/interpreted:session",
        "//engine/base:scalars",
        "//engine/check",
        "//engine/check:definition",
        "//engine/compare",
        "//engine/ir",
        "//engine/program",
        "//engine/ptx:interpreter",
        "//engine/reference",
        "//engine/testing:onnx_text",
        "//engine/types",
        "//engine/types:status",
        "//matrix:properties",
        "//support:hash",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
        "@gauntlet_libs//:json",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["both_ways.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
