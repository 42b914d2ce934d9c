load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "cudagraph",
    srcs = [
        "callers_stream.cc",
        "callers_stream.h",
        "cudagraph_test.cc",
    ],
    deps = [
        "//engine/backends/cuda/libraries",
        "//suites/harness",
        "@gauntlet_libs//:cuda_headers",
    ],
)
