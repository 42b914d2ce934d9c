load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "onnx",
    srcs = ["load.cc"],
    hdrs = ["load.h"],
    deps = [
        "//engine/onnx/import",
        "//engine/onnx/lower",
        "//engine/onnx/read",
        "//engine/program",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)

cc_library(
    name = "inspect",
    srcs = ["inspect.cc"],
    hdrs = ["inspect.h"],
    deps = [
        "//engine/onnx/import",
        "//engine/onnx/lower",
        "//engine/onnx/read",
        "//engine/program",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

cc_library(
    name = "operators",
    srcs = ["operators.cc"],
    hdrs = ["operators.h"],
    optimize = "none",
    visibility = ["//suites/conformance:__pkg__"],
    deps = [
        "//engine/onnx/lower",
        "//engine/onnx/read",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:onnx",
    ],
)

cc_test(
    name = "onnx_test",
    size = "small",
    srcs = [
        "graph_breaks_test.cc",
        "limits_test.cc",
        "load_test.cc",
        "operators_test.cc",
        "sizes_test.cc",
        "sparse_test.cc",
    ],
    data = [
        "//suites/models/cases",
        "//suites/models/full",
        "//suites/models/ort_operators",
        "//suites/models/quantized",
    ],
    deps = [
        ":onnx",
        "//engine/cases",
        "//engine/compare",
        "//engine/eval",
        "//engine/onnx/read",
        "//engine/program",
        "//engine/testing:shorthands",
        "//engine/testing:symbolic_import",
        "//support:write_file",
        "@gauntlet_libs//:gtest_main",
    ],
)
