load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "compiler",
    srcs = [
        "attention_step.cc",
        "attention_step.h",
        "compile.cc",
        "concat_in_place.cc",
        "concat_in_place.h",
        "kernel_builder.cc",
        "kernel_builder.h",
        "kernel_cleanup.cc",
        "kernel_cleanup.h",
        "legalize.h",
        "legalize_composites.cc",
        "legalize_elementwise.cc",
        "legalize_operands.cc",
        "lower.cc",
        "lower.h",
        "mask_tiles.cc",
        "mask_tiles.h",
        "operand_layouts.cc",
        "operand_layouts.h",
        "patch_convolutions.cc",
        "patch_convolutions.h",
        "placement.cc",
        "placement.h",
        "precision.cc",
        "selection.cc",
        "selection.h",
        "updates.cc",
        "updates.h",
    ],
    hdrs = [
        "compile.h",
        "precision.h",
    ],
    deps = [
        "//engine/backends",
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/indexing",
        "//engine/ir",
        "//engine/passes",
        "//engine/plan",
        "//engine/quant",
        "//engine/shape",
        "//engine/sparse",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "lower_test",
    size = "small",
    srcs = [
        "compile_test.cc",
        "kernel_builder_test.cc",
        "legalize_test.cc",
        "lower_test.cc",
        "operand_layouts_test.cc",
        "placement_test.cc",
        "planned.h",
    ],
    deps = [
        ":compiler",
        "//engine/ir",
        "//engine/plan",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:gtest_main",
    ],
)
