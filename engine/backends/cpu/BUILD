load("//tools/build:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "vector_math",
    srcs = [
        "byte_loops.cc",
        "gemm_f64.cc",
        "lane_loops.cc",
        "vector_math.cc",
    ],
    hdrs = [
        "byte_loops.h",
        "gemm_f64.h",
        "lane_loops.h",
        "vector_math.h",
        "wide_vectors.h",
    ],
    copts = [
        "-O3",
        "-ffp-contract=fast",
        "-fno-math-errno",
        "-fno-trapping-math",
    ],
    deps = [
        "//engine/base:scalars",
        "//engine/plan",
        "//engine/types",
    ],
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
    name = "index_program",
    srcs = ["index_program.cc"],
    hdrs = ["index_program.h"],
    optimize = "full",
    deps = [
        "//engine/plan",
        "//engine/shape",
    ],
)

cc_library(
    name = "cpu",
    srcs = [
        "attention.cc",
        "attention.h",
        "conv.cc",
        "conv.h",
        "conv_geometry.h",
        "cpu_backend.cc",
        "depthwise.cc",
        "depthwise.h",
        "gemm.cc",
        "gemm.h",
        "interpreter.cc",
        "interpreter.h",
        "onednn.cc",
        "onednn.h",
        "packed_gemm.cc",
        "packed_gemm.h",
        "packed_weights.cc",
        "packed_weights.h",
        "panels.cc",
        "panels.h",
        "patches.cc",
        "patches.h",
        "short_reductions.cc",
        "short_reductions.h",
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
        ":index_program",
        ":packed_rows",
        ":vector_math",
        "//engine/backends",
        "//engine/base:interrupt",
        "//engine/base:lru_cache",
        "//engine/base:scalars",
        "//engine/plan",
        "//engine/shape",
        "//engine/threads",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:onednn",
    ],
)

cc_library(
    name = "cpu_test_util",
    testonly = True,
    hdrs = ["cpu_test_util.h"],
    deps = [
        "//engine/api:model_access",
        "//engine/check",
        "//engine/compare",
        "//engine/reference",
        "//engine/testing:onnx_text",
        "//engine/types",
        "@gauntlet_libs//:gtest",
    ],
)

cc_test(
    name = "cpu_test",
    size = "small",
    srcs = ["cpu_test.cc"],
    deps = [
        ":cpu_test_util",
        ":index_program",
        ":vector_math",
        "//engine/base:scalars",
        "//engine/compare",
        "//engine/testing:onnx_text",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "onednn_cases",
    testonly = True,
    srcs = ["onednn_test.cc"],
    deps = [
        ":cpu_test_util",
        "//engine/base:scalars",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
    alwayslink = True,
)

cc_test(
    name = "onednn_test",
    size = "small",
    deps = [":onednn_cases"],
)

# Without VNNI, sums of bytes saturate unless they are split.
cc_test(
    name = "onednn_avx2_test",
    size = "small",
    env = {"ONEDNN_MAX_CPU_ISA": "AVX2"},
    deps = [":onednn_cases"],
)

cc_test(
    name = "pool_codes_test",
    size = "small",
    srcs = ["pool_codes_test.cc"],
    deps = [
        ":cpu_test_util",
        "//engine/base:scalars",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)
