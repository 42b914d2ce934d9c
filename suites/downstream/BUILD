load("//matrix/bazel:suite.bzl", "gauntlet_suite")

cc_library(
    name = "static_backend",
    testonly = True,
    srcs = ["static_backend.cc"],
    hdrs = ["static_backend.h"],
    deps = ["//engine/compiler:backend"],
)

gauntlet_suite(
    name = "downstream",
    srcs = ["downstream_test.cc"],
    data = ["//suites/models/cases:bert"],
    deps = [
        ":static_backend",
        "//engine/runtime",
        "//suites/harness",
    ],
)
