load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "quant",
    srcs = [
        "coded.cc",
        "coded.h",
        "convolve_codes.cc",
        "dequantized_operands.cc",
        "encode.cc",
        "layers.cc",
        "pool_codes.cc",
        "quantize.cc",
    ],
    hdrs = [
        "convolve_codes.h",
        "dequantized_operands.h",
        "encode.h",
        "layers.h",
        "pool_codes.h",
        "quantize.h",
    ],
    deps = [
        "//engine/backends",
        "//engine/base:name_pattern",
        "//engine/base:scalars",
        "//engine/indexing",
        "//engine/ir",
        "//engine/types",
    ],
)

cc_test(
    name = "quant_test",
    size = "small",
    srcs = [
        "quant_test.cc",
        "torchao_test.cc",
    ],
    data = ["testdata/torchao.txt"],
    deps = [
        ":quant",
        "//engine/api",
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/quant/auto",
        "//engine/testing:onnx_text",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)
