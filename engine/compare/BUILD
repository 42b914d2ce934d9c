load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "compare",
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    deps = [
        "//engine/base:scalars",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)

# The metrics of `check`, and the limits on them.
cc_library(
    name = "loss",
    srcs = [
        "dwarfing.cc",
        "goal.cc",
        "loss.cc",
    ],
    hdrs = [
        "dwarfing.h",
        "goal.h",
        "loss.h",
    ],
    as_one_file = True,
    deps = [
        ":compare",
        "//engine/base:name_pattern",
        "//engine/base:scalars",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "loss_test",
    size = "small",
    srcs = ["loss_test.cc"],
    deps = [
        ":compare",
        ":loss",
        "//engine/base:scalars",
        "@gauntlet_libs//:gtest_main",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["dwarfing.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
