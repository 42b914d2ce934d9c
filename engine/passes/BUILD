package(default_visibility = [
    "//engine:__subpackages__",
    "//suites:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "passes",
    srcs = [
        "channels_last.cc",
        "fold_into_conv.cc",
        "fuse_attention.cc",
        "fuse_epilogues.cc",
        "fuse_gelu.cc",
        "fuse_norms.cc",
        "merge_linears.cc",
        "pipeline.cc",
        "reshapes.cc",
        "reshapes.h",
        "rewriting.cc",
        "rewriting.h",
        "simplify.cc",
    ],
    hdrs = [
        "passes.h",
        "pipeline.h",
    ],
    deps = [
        "//engine/ir",
        "//engine/reference:evaluator",
    ],
)
