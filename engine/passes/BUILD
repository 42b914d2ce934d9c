load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//engine:inside"])

cc_library(
    name = "passes",
    srcs = [
        "channels_last.cc",
        "diagonals.cc",
        "diagonals.h",
        "fold_into_conv.cc",
        "fuse_attention.cc",
        "fuse_epilogues.cc",
        "fuse_gelu.cc",
        "fuse_norms.cc",
        "merge_linears.cc",
        "narrow_to_slices.cc",
        "pipeline.cc",
        "position_formulas.cc",
        "position_formulas.h",
        "recover_bands.cc",
        "reshapes.cc",
        "reshapes.h",
        "rewriting.cc",
        "scatters.cc",
        "scatters.h",
        "simplify.cc",
    ],
    hdrs = [
        "passes.h",
        "pipeline.h",
        "rewriting.h",
    ],
    deps = [
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/indexing",
        "//engine/ir",
        "//engine/plan",
        "//engine/shape",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

cc_library(
    name = "pass_test_util",
    testonly = True,
    srcs = ["pass_test_util.cc"],
    hdrs = ["pass_test_util.h"],
    deps = [
        ":passes",
        "//engine/base:scalars",
        "//engine/compare",
        "//engine/eval",
        "//engine/ir",
        "//engine/testing:random_model",
        "//engine/types",
        "//support:hash",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_test(
    name = "passes_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = [
        "//suites/models/cases",
        "//suites/models/full",
    ],
    deps = [
        ":pass_test_util",
        ":passes",
        "//engine/base:scalars",
        "//engine/cases",
        "//engine/compare",
        "//engine/eval",
        "//engine/ir",
        "//engine/onnx",
        "//engine/program",
        "//engine/reference",
        "//engine/testing:onnx_text",
        "//engine/testing:random_model",
        "//engine/testing:symbolic_import",
        "//engine/types",
        "//support:hash",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)
