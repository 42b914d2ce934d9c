load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "quantization",
    srcs = ["quantization_test.cc"],
    deps = [
        "//engine/compiler",
        "//engine/quant",
        "//engine/runtime:select_backend",
        "//suites/harness",
    ],
)
