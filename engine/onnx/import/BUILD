load("//tools/build:cc.bzl", "cc_library")

package(default_visibility = ["//engine:inside"])

cc_library(
    name = "import",
    srcs = [
        "constants.cc",
        "importer.cc",
        "node_context.cc",
        "onnx_program.cc",
        "overridden_inputs.cc",
        "size_arithmetic.cc",
        "size_folder.cc",
        "sparse_inputs.cc",
        "sparse_products.cc",
        "weight_inputs.cc",
    ],
    hdrs = [
        "constants.h",
        "importer.h",
        "lowering.h",
        "node_context.h",
        "onnx_program.h",
        "overridden_inputs.h",
        "size_arithmetic.h",
        "size_folder.h",
        "sparse_inputs.h",
        "sparse_products.h",
        "weight_inputs.h",
    ],
    deps = [
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/ir",
        "//engine/onnx/read",
        "//engine/program",
        "//engine/types",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
)
