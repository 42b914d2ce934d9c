load("//tools/build:cc.bzl", "cc_library")
load(":fuzz.bzl", "fuzz_target")

package(default_testonly = True)

cc_library(
    name = "fuzz",
    srcs = ["fuzz.cc"],
    hdrs = ["fuzz.h"],
    optimize = "none",
    deps = ["@gauntlet_libs//:absl"],
    alwayslink = True,
)

cc_library(
    name = "replay",
    srcs = ["replay_test.cc"],
    deps = [
        ":fuzz",
        "@gauntlet_libs//:gtest_main",
    ],
    alwayslink = True,
)

cc_library(
    name = "onnx_mutator",
    srcs = ["onnx_mutator.cc"],
    optimize = "none",
    deps = ["@gauntlet_libs//:onnx"],
    alwayslink = True,
)

cc_library(
    name = "word_mutator",
    srcs = ["word_mutator.cc"],
    alwayslink = True,
)

fuzz_target(
    name = "onnx",
    mutator = ":onnx_mutator",
    deps = [
        "//engine/base:scalars",
        "//engine/ir",
        "//engine/onnx",
        "//engine/reference",
        "//engine/testing:symbolic_import",
        "//engine/types",
        "//engine/types:status",
    ],
)

fuzz_target(
    name = "tensor_file",
    deps = [
        "//engine/base:scalars",
        "//engine/cases",
    ],
)

fuzz_target(
    name = "ir_text",
    deps = [
        "//engine/ir",
        "@gauntlet_libs//:absl",
    ],
)

fuzz_target(
    name = "quantizer",
    deps = ["//engine/types"],
)

fuzz_target(
    name = "expression",
    deps = [
        "//matrix/base",
        "//matrix/expand",
    ],
)

cc_library(
    name = "plans",
    srcs = ["plans.cc"],
    hdrs = ["plans.h"],
    optimize = "none",
    deps = [
        ":fuzz",
        "//matrix/base",
        "//matrix/expand",
        "//matrix/spec",
    ],
)

[fuzz_target(
    name = name,
    deps = [
        ":plans",
        "//matrix/spec",
    ],
) for name in [
    "matrix_file",
    "pict",
]]

[fuzz_target(
    name = name,
    deps = [
        "//matrix/base",
        "//matrix/formats",
        "//matrix/result",
    ] + (["//matrix/formats:build_events"] if name == "build_events" else []),
) for name in [
    "build_events",
    "google_benchmark",
    "junit",
]]

fuzz_target(
    name = "result_file",
    deps = [
        "//matrix/base",
        "//matrix/ingest",
        "//matrix/store",
        "//matrix/store:reader",
    ],
)

fuzz_target(
    name = "ptx",
    deps = [
        "//engine/ptx/tests:small_kernel",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)

fuzz_target(
    name = "npz",
    deps = [
        "//engine/cases",
        "//engine/types:status",
    ],
)

fuzz_target(
    name = "recipe",
    deps = [
        "//engine/api",
        "//engine/types:status",
    ],
)

fuzz_target(
    name = "upload",
    deps = [
        "//dashboards/digest",
        "//dashboards/pages",
        "//matrix/base",
        "//matrix/result",
        "//matrix/service",
        "//matrix/store",
        "//matrix/store:reader",
    ],
)

fuzz_target(
    name = "request",
    data = ["corpus/upload/ok-base-and-head"],
    deps = [
        "//dashboards/pages",
        "//matrix/base",
        "//matrix/service",
        "//matrix/store",
        "//matrix/store:reader",
        "@gauntlet_libs//:absl",
    ],
)

fuzz_target(
    name = "work_order",
    deps = [
        "//matrix/base",
        "//matrix/remote",
    ],
)

fuzz_target(
    name = "slurm",
    deps = [
        "//matrix/base",
        "//matrix/slurm",
        "@gauntlet_libs//:absl",
    ],
)

fuzz_target(
    name = "test_output",
    deps = [
        "//matrix/adapters",
        "//matrix/base",
        "//matrix/history",
        "//matrix/result",
        "//support:write_file",
        "@gauntlet_libs//:absl",
    ],
)

fuzz_target(
    name = "typed_values",
    deps = [
        "//engine/compare:loss",
        "//matrix/base",
        "//matrix/http",
        "//matrix/spec",
    ],
)
