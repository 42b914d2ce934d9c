load("//tools/build:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "emulation",
    srcs = ["emulation.cc"],
    hdrs = ["emulation.h"],
    deps = [
        "//engine/backends/cuda/lower",
        "//engine/plan",
        "//engine/target:probe",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:re2",
    ],
)

cc_test(
    name = "emulation_test",
    size = "small",
    srcs = ["emulation_test.cc"],
    deps = [
        ":emulation",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "cuda",
    srcs = ["cuda_backend.cc"],
    hdrs = ["cuda_backend.h"],
    visibility = [
        "//engine/runtime:__pkg__",
        "//suites/harness:__pkg__",
        "//tools/cli/engine:__pkg__",
    ],
    deps = [
        ":emulation",
        "//engine/backends",
        "//engine/backends/cuda/device",
        "//engine/backends/cuda/exec",
        "//engine/backends/cuda/interpreted",
        "//engine/backends/cuda/libraries",
        "//engine/backends/cuda/lower",
        "//engine/base:interrupt",
        "//engine/plan",
        "//engine/target:probe",
        "//engine/threads",
        "//engine/types",
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
)
