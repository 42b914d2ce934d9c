load("//tools/build:cc.bzl", "cc_library")

# ONNX's messages as a plain model, so that the importer and the lowerings never see protobuf.
package(default_visibility = ["//engine:inside"])

cc_library(
    name = "read",
    srcs = [
        "external_data.cc",
        "local_functions.cc",
        "mapped_file.cc",
        "model_reader.cc",
        "node_order.cc",
        "own_schemas.cc",
        "packed_tables.cc",
        "tensor_proto.cc",
    ],
    hdrs = [
        "external_data.h",
        "local_functions.h",
        "mapped_file.h",
        "model.h",
        "model_reader.h",
        "node_order.h",
        "own_schemas.h",
        "packed_tables.h",
        "tensor_proto.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/base:scalars",
        "//engine/ir",
        "//engine/program",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:onnx",
    ],
)
