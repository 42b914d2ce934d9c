load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "sparse",
    srcs = [
        "codegen_test.cc",
        "sparse_inputs_test.cc",
        "sparse_test.cc",
        "sparse_test.h",
        "two_of_four_test.cc",
    ],
    deps = ["//suites/harness"],
)
