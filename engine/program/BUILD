load("//tools/build:cc.bzl", "cc_library")

# A model as pieces and graph breaks. It knows no file format.
package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "program",
    srcs = [
        "evaluate_piece.cc",
        "host_sequence.cc",
        "live_tensor.cc",
        "piece.cc",
        "program.cc",
        "program_runner.cc",
    ],
    hdrs = [
        "evaluate_piece.h",
        "front_end.h",
        "host_inputs.h",
        "host_sequence.h",
        "item.h",
        "live_tensor.h",
        "outline.h",
        "piece.h",
        "program.h",
        "program_runner.h",
    ],
    deps = [
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/ir",
        "//engine/shape",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)
