load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "large",
    srcs = ["large_test.cc"],
    # It needs about 10 GiB of memory.
    tags = ["manual"],
    deps = ["//suites/harness"],
)
