load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:above_ir",
    "//engine:users",
])

cc_library(
    name = "ir",
    srcs = [
        "attention.cc",
        "builder.cc",
        "composites.cc",
        "expr.cc",
        "graph.cc",
        "infer_type.cc",
        "packed_linear.cc",
        "padding.cc",
        "text_fields.h",
        "text_parser.cc",
        "text_printer.cc",
        "verifier.cc",
    ],
    hdrs = [
        "all_zero.h",
        "attention.h",
        "builder.h",
        "composites.h",
        "expr.h",
        "gather_each.h",
        "graph.h",
        "graph_error.h",
        "infer_type.h",
        "packed_linear.h",
        "padding.h",
        "text.h",
        "verifier.h",
    ],
    deps = [
        "//engine/base:interrupt",
        "//engine/base:scalars",
        "//engine/shape",
        "//engine/types",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "ir_test",
    size = "small",
    srcs = ["ir_test.cc"],
    deps = [
        ":ir",
        "//engine/base:scalars",
        "//engine/compare",
        "//engine/eval",
        "//engine/types",
        "@gauntlet_libs//:gtest_main",
    ],
)
