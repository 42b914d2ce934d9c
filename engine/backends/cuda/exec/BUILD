load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//engine/backends/cuda:__subpackages__"])

# Apart, because cudnn-frontend is slow to compile.
cc_library(
    name = "conv_graph",
    srcs = [
        "conv_graph.cc",
        "graph_with_engines.h",
        "redirected_frontend.h",
    ],
    hdrs = ["conv_graph.h"],
    implementation_deps = ["@gauntlet_libs//:cudnn_frontend"],
    deps = [
        "//engine/backends/cuda/device",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_library(
    name = "exec",
    srcs = [
        "compressed_gemm.cc",
        "compressed_product.cc",
        "compressed_product.h",
        "conv.cc",
        "data_types.h",
        "download.cc",
        "download.h",
        "executor.cc",
        "gemm.cc",
        "graph_cache.cc",
        "kernel_launcher.cc",
        "kernel_tuner.cc",
        "launch.cc",
        "matmul.cc",
        "matmul.h",
        "prepared_calls.cc",
        "sparse.cc",
        "step_bounds.cc",
        "step_bounds.h",
        "step_preparer.cc",
    ],
    hdrs = [
        "choices_by_size.h",
        "compressed_gemm.h",
        "conv.h",
        "executable.h",
        "executor.h",
        "gemm.h",
        "graph_cache.h",
        "kernel_launcher.h",
        "kernel_tuner.h",
        "launch.h",
        "prepared_calls.h",
        "sparse.h",
        "step_preparer.h",
        "tuning.h",
    ],
    deps = [
        ":conv_graph",
        "//engine/backends",
        "//engine/backends/cuda/device",
        "//engine/backends/cuda/libraries",
        "//engine/backends/cuda/lower",
        "//engine/base:lru_cache",
        "//engine/plan",
        "//engine/types",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_test(
    name = "exec_test",
    size = "small",
    srcs = [
        "choices_by_size_test.cc",
        "prepared_calls_test.cc",
    ],
    deps = [
        ":exec",
        "@gauntlet_libs//:gtest_main",
    ],
)
