load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "cudagraph",
    srcs = ["cudagraph_test.cc"],
    deps = ["//suites/harness"],
)
