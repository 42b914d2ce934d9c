load("//suites/harness:engine_suite.bzl", "engine_suite")

engine_suite(
    name = "ops",
    srcs = [
        "autotune_test.cc",
        "call_order_test.cc",
        "extremes_test.cc",
        "faults_test.cc",
        "growth_test.cc",
        "long_attention_test.cc",
        "ort_operators_test.cc",
        "quantized_models_test.cc",
        "random_models_test.cc",
        "sort_test.cc",
    ],
    data = ["//suites/models/ort_operators"],
    deps = [
        "//engine/api:model_access",
        "//engine/base:scalars",
        "//engine/cases",
        "//engine/compare",
        "//engine/onnx",
        "//engine/reference",
        "//engine/target",
        "//engine/testing:random_model",
        "@gauntlet_libs//:absl",
    ],
)
