load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "dynamic_shapes",
    srcs = ["dynamic_shapes_test.cc"],
    deps = ["//suites/harness"],
)
