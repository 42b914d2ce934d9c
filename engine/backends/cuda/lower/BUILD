load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//engine/backends/cuda:__subpackages__"])

cc_library(
    name = "lower",
    srcs = [
        "attention.cc",
        "chunk_writer.cc",
        "disk_cache.cc",
        "fused_kernel.cc",
        "kernel_body.cc",
        "kernel_compiler.cc",
        "kernel_launch.cc",
        "lower_step.cc",
        "schedule.cc",
        "segments.cc",
        "sort.cc",
        "//engine/backends/cuda/kernels:headers",
    ],
    hdrs = [
        "attention.h",
        "chunk_writer.h",
        "disk_cache.h",
        "fused_kernel.h",
        "kernel_body.h",
        "kernel_compiler.h",
        "kernel_launch.h",
        "lower_step.h",
        "method.h",
        "schedule.h",
        "segments.h",
        "sort.h",
    ],
    deps = [
        "//engine/backends",
        "//engine/backends/cuda/libraries",
        "//engine/base:scalars",
        "//engine/plan",
        "//engine/shape",
        "//engine/target",
        "//engine/threads",
        "//engine/types",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_test(
    name = "lower_test",
    size = "small",
    srcs = [
        "attention_test.cc",
        "disk_cache_test.cc",
        "fused_kernel_test.cc",
        "kernel_body_test.cc",
        "kernel_compiler_test.cc",
        "lower_step_test.cc",
        "segments_test.cc",
    ],
    deps = [
        ":lower",
        "//engine/base:scalars",
        "//engine/target",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)
