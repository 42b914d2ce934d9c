load("//tools/build:cc.bzl", "cc_library")

# Rewrites a decoder into the graphs that a state runs.
package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "state",
    srcs = [
        "decoder.cc",
        "feed.cc",
        "find_caches.cc",
        "find_logits.cc",
        "first_call.cc",
        "map_sequences.cc",
        "pad_past.cc",
        "sampling.cc",
        "signature.cc",
        "state_graphs.cc",
        "store_caches.cc",
        "tables.cc",
    ],
    hdrs = [
        "decoder.h",
        "feed.h",
        "find_caches.h",
        "find_logits.h",
        "first_call.h",
        "map_sequences.h",
        "pad_past.h",
        "progress.h",
        "sampling.h",
        "signature.h",
        "state_graphs.h",
        "store_caches.h",
        "tables.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/backends",
        "//engine/base:scalars",
        "//engine/eval",
        "//engine/indexing",
        "//engine/ir",
        "//engine/passes",
        "//engine/program",
        "//engine/shape",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["find_logits.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
