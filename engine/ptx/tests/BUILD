load("//tools/build:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "small_kernel",
    testonly = True,
    srcs = ["small_kernel.cc"],
    hdrs = ["small_kernel.h"],
    visibility = ["//tools/fuzz:__pkg__"],
    deps = [
        "//engine/ptx:global_memory",
        "//engine/ptx:interpreter",
        "//engine/ptx/machine:tensor_map",
        "//engine/target",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest",
    ],
)

# The values of single instructions are checked against a GPU's, in //suites/instructions.
cc_test(
    name = "interpreter_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":small_kernel",
        "//engine/ptx:global_memory",
        "//engine/ptx:interpreter",
        "//engine/ptx/machine:tensor_map",
        "//engine/target",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)
