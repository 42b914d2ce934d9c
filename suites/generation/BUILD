load("//suites/harness:engine_suite.bzl", "engine_suite")
load("//tools/build:cc.bzl", "cc_library")

filegroup(
    name = "models",
    srcs = glob(["models/*"]),
    visibility = [
        "//engine/python/tests:__pkg__",
        "//tools:__subpackages__",
    ],
)

cc_library(
    name = "fixture",
    testonly = True,
    srcs = [
        "ordinary_calls.cc",
        "state_test.cc",
        "written_decoders.cc",
    ],
    hdrs = [
        "ordinary_calls.h",
        "state_test.h",
        "written_decoders.h",
    ],
    as_one_file = True,
    optimize = "none",
    deps = [
        "//engine/api",
        "//engine/base:scalars",
        "//engine/check",
        "//engine/ir",
        "//engine/program",
        "//engine/reference",
        "//engine/testing:onnx_text",
        "//engine/types",
        "//engine/types:generation",
        "//suites/harness",
        "@gauntlet_libs//:absl",
    ],
)

# Sharp cases, for every GPU and quantizer.
engine_suite(
    name = "generation",
    srcs = ["generation_test.cc"],
    deps = [":fixture"],
)

# Every way of passing a cache, the odds of sampling, and what is refused.
engine_suite(
    name = "decoders",
    srcs = [
        "errors_test.cc",
        "forms_test.cc",
        "sampling_test.cc",
    ],
    data = [":models"],
    deps = [
        ":fixture",
        "//engine/base:scalars",
        "//engine/onnx",
        "@gauntlet_libs//:absl",
    ],
)
