load("//suites/harness:engine_suite.bzl", "engine_suite")
load("//tools/build:cc.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "forms",
    testonly = True,
    srcs = [
        "agreement.cc",
        "arithmetic_forms.cc",
        "cooperative_forms.cc",
        "form.cc",
        "hardware.cc",
        "trial.cc",
        "values.cc",
    ],
    hdrs = [
        "agreement.h",
        "form.h",
        "hardware.h",
        "trial.h",
        "values.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/backends/cuda/libraries",
        "//engine/ptx:interpreter",
        "//engine/ptx/machine:tensor_map",
        "//engine/target",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

# On a GPU, it prints a new recorded.tsv.
cc_binary(
    name = "record",
    testonly = True,
    srcs = ["record.cc"],
    deps = [
        ":forms",
        "//engine/types:status",
    ],
)

cc_test(
    name = "recorded_test",
    size = "small",
    srcs = ["recorded_test.cc"],
    data = ["recorded.tsv"],
    deps = [
        ":forms",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)

engine_suite(
    name = "instructions",
    srcs = ["hardware_test.cc"],
    # Without the GPU such a target could only skip, which Bazel shows as a pass. The nightly tier runs it.
    except_gpus = [
        "h100",
        "h200",
    ],
    deps = [
        ":forms",
        "//engine/types:status",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["form.h"],
    visibility = ["//tools/manual:__pkg__"],
)
