package(default_visibility = [
    "//engine:__subpackages__",
    "//suites:__subpackages__",
])

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    deps = [
        "//engine/api:values",
        "//engine/plan",
    ],
)

cc_library(
    name = "indexing",
    srcs = ["indexing.cc"],
    hdrs = ["indexing.h"],
    deps = [
        "//engine/ir",
        "//engine/plan",
    ],
)

cc_library(
    name = "lower",
    srcs = [
        "concat_in_place.cc",
        "kernel_builder.cc",
        "kernel_cleanup.cc",
        "legalize_composites.cc",
        "legalize_elementwise.cc",
        "legalize_operands.cc",
        "lower.cc",
        "operand_layouts.cc",
        "placement.cc",
        "precision.cc",
    ],
    hdrs = [
        "concat_in_place.h",
        "kernel_builder.h",
        "kernel_cleanup.h",
        "legalize.h",
        "lower.h",
        "operand_layouts.h",
        "placement.h",
        "precision.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":backend",
        ":indexing",
        "//engine/ir",
        "//engine/reference:evaluator",
    ],
)

cc_library(
    name = "compiler",
    srcs = ["compile.cc"],
    hdrs = ["compile.h"],
    deps = [
        ":lower",
        "//engine/passes",
        "//engine/quant",
        "//engine/sparse",
    ],
)

cc_test(
    name = "lower_test",
    size = "small",
    srcs = ["lower_test.cc"],
    deps = [
        ":compiler",
        "@gauntlet_libs//:gtest_main",
    ],
)
