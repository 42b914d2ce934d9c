load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "models",
    srcs = ["models_test.cc"],
    data = [
        "//suites/models/cases:bert",
        "//suites/models/cases:gpt2_past",
        "//suites/models/cases:tensor_product",
    ],
    deps = ["//suites/harness"],
)
