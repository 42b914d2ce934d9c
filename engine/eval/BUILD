load("//tools/build:cc.bzl", "cc_library")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "eval",
    srcs = [
        "arithmetic.cc",
        "contractions.cc",
        "evaluator.cc",
        "kernels.h",
        "movement.cc",
    ],
    hdrs = ["evaluator.h"],
    as_one_file = True,
    # Its loops are vectorized only at this level.
    copts = ["-O3"],
    deps = [
        "//engine/base:interrupt",
        "//engine/base:scalars",
        "//engine/ir",
        "//engine/shape",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)
