load("//matrix/bazel:suite.bzl", "gauntlet_suite")

gauntlet_suite(
    name = "ops",
    srcs = [
        "autotune_test.cc",
        "faults_test.cc",
        "long_attention_test.cc",
        "quantized_models_test.cc",
        "random_models_test.cc",
        "sort_test.cc",
    ],
    deps = [
        "//engine/testing:random_model",
        "//suites/harness",
    ],
)
