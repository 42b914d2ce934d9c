load("//tools/build:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "vector_math",
    srcs = ["vector_math.cc"],
    hdrs = ["vector_math.h"],
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    deps = ["//engine/base:scalars"],
)

cc_library(
    name = "packed_rows",
    srcs = ["packed_rows.cc"],
    hdrs = ["packed_rows.h"],
    copts = [
        "-O3",
        "-ffp-contract=fast",
    ],
)

cc_test(
    name = "packed_rows_test",
    size = "small",
    srcs = ["packed_rows_test.cc"],
    deps = [
        ":packed_rows",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "cpu",
    srcs = [
        "attention.cc",
        "attention.h",
        "cpu_backend.cc",
        "gemm.cc",
        "gemm.h",
        "gemm_avx512.cc",
        "gemm_avx512.h",
        "index_program.cc",
        "index_program.h",
        "interpreter.cc",
        "interpreter.h",
        "packed_gemm.cc",
        "packed_gemm.h",
        "step_context.h",
        "steps.cc",
        "steps.h",
        "tiled_kernel.cc",
        "tiled_kernel.h",
    ],
    hdrs = ["cpu_backend.h"],
    optimize = "full",
    visibility = ["//engine/runtime:__pkg__"],
    deps = [
        ":packed_rows",
        ":vector_math",
        "//engine/backends",
        "//engine/base:lru_cache",
        "//engine/base:scalars",
        "//engine/plan",
        "//engine/shape",
        "//engine/threads",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:blas",
    ],
)

cc_test(
    name = "cpu_test",
    size = "small",
    srcs = ["cpu_test.cc"],
    deps = [
        ":vector_math",
        "//engine/api:model_access",
        "//engine/base:scalars",
        "//engine/check",
        "//engine/compare",
        "//engine/reference",
        "//engine/testing:onnx_text",
        "@gauntlet_libs//:gtest_main",
    ],
)
