load("//tools/build:cc.bzl", "cc_library")

# What is chosen or explained by running a whole model on samples under other options.
package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "tune",
    srcs = [
        "layer_costs.cc",
        "quantization_tuner.cc",
        "trials.cc",
        "walk_pieces.cc",
        "wide_layers.cc",
    ],
    hdrs = [
        "layer_costs.h",
        "output_cache.h",
        "quantization_tuner.h",
        "trials.h",
        "walk_pieces.h",
        "wide_layers.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/api",
        "//engine/api:model_access",
        "//engine/cases",
        "//engine/compare:loss",
        "//engine/compiler",
        "//engine/eval",
        "//engine/ir",
        "//engine/program",
        "//engine/quant/auto",
        "//engine/runtime:select_backend",
        "//engine/types",
        "//engine/types:status",
        "//support:quantile",
        "@gauntlet_libs//:absl",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["quantization_tuner.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
