load("//suites/harness:engine_suite.bzl", "engine_suite")
load("//tools/build:cc.bzl", "cc_binary", "cc_library", "cc_test")

package(default_testonly = True)

cc_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "sweep_case.cc",
    ],
    hdrs = [
        "cases.h",
        "sweep_case.h",
    ],
    optimize = "none",
    deps = [
        "//engine/check",
        "//engine/ir",
        "//engine/program",
        "//engine/testing:onnx_text",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "cases_test",
    size = "small",
    srcs = ["cases_test.cc"],
    deps = [
        ":cases",
        "//engine/api:model_access",
        "//engine/ir",
        "@gauntlet_libs//:gtest_main",
    ],
)

engine_suite(
    name = "sweep",
    srcs = ["sweep_test.cc"],
    # It compiles hundreds of kernels, and its point is their times on a GPU.
    tags = ["manual"],
    deps = [
        ":cases",
        "//engine/base:scalars",
    ],
)

cc_binary(
    name = "report",
    srcs = ["report.cc"],
    optimize = "none",
    deps = [
        ":cases",
        "//engine/api:model_access",
        "//engine/check:roofline",
        "//engine/threads",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:re2",
    ],
)
