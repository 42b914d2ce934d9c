load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine/backends/cuda:__subpackages__",
    "//engine/check:__pkg__",
    "//suites/harness:__pkg__",
])

cc_library(
    name = "session",
    srcs = [
        "budget.cc",
        "launch_log.cc",
        "operation.cc",
        "session.cc",
    ],
    hdrs = [
        "budget.h",
        "launch_log.h",
        "operation.h",
        "session.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/backends/cuda/device",
        "//engine/plan",
        "//engine/ptx:global_memory",
        "//engine/ptx:interpreter",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_library(
    name = "arrays",
    srcs = ["arrays.cc"],
    hdrs = ["arrays.h"],
    optimize = "full",
    deps = [
        ":session",
        "//engine/ptx/decode",
        "//engine/threads",
        "//engine/types:status",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_library(
    name = "libraries",
    srcs = [
        "convolution.cc",
        "cublaslt.cc",
        "cudnn.cc",
        "cudnn_descriptor.h",
        "cudnn_graph.cc",
        "cudnn_graph.h",
        "cusparse.cc",
        "cusparselt.cc",
        "library_call.cc",
        "matmul.cc",
        "matmul_rules.cc",
        "matmul_scales.cc",
        "two_of_four.cc",
    ],
    hdrs = [
        "convolution.h",
        "libraries.h",
        "library_call.h",
        "matmul.h",
        "matmul_scales.h",
        "two_of_four.h",
    ],
    as_one_file = True,
    deps = [
        ":arrays",
        ":session",
        "//engine/backends/cuda/device",
        "//engine/ptx/decode",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_library(
    name = "interpreted",
    srcs = [
        "interpreted_device.cc",
        "kernels.cc",
        "kernels.h",
    ],
    hdrs = ["interpreted_device.h"],
    as_one_file = True,
    deps = [
        ":libraries",
        ":session",
        "//engine/backends/cuda/device",
        "//engine/plan",
        "//engine/ptx/machine:tensor_map",
        "//engine/target",
        "//engine/threads",
        "@gauntlet_libs//:re2",
    ],
)

cc_test(
    name = "libraries_test",
    size = "small",
    srcs = ["libraries_test.cc"],
    deps = [
        ":libraries",
        "@gauntlet_libs//:gtest_main",
    ],
)
