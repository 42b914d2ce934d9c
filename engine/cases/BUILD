load("//tools/build:cc.bzl", "cc_library", "cc_test")

# Tensor files, and folders of a model with its data sets.
package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "cases",
    srcs = [
        "case_dir.cc",
        "data_sets.cc",
        "stored_tensors.cc",
        "tensor_file.cc",
        "zip_archive.cc",
    ],
    hdrs = [
        "case_dir.h",
        "data_sets.h",
        "stored_tensors.h",
        "tensor_file.h",
        "zip_archive.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/ir",
        "//engine/onnx",
        "//engine/onnx/read",
        "//engine/program",
        "//engine/types",
        "//engine/types:status",
        "//support:write_file",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:re2",
        "@gauntlet_libs//:zlib",
    ],
)

cc_test(
    name = "cases_test",
    size = "small",
    srcs = ["files_test.cc"],
    data = [
        "//suites/models/cases",
        "//suites/models/quantized",
    ],
    deps = [
        ":cases",
        "//engine/testing:shorthands",
        "//support:write_file",
        "@gauntlet_libs//:gtest_main",
    ],
)
