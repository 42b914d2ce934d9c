load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "sparse",
    srcs = [
        "sparse_inputs_test.cc",
        "sparse_test.cc",
    ],
    deps = ["//suites/harness"],
)
