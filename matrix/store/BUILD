load("//matrix:package.bzl", "cc_package")
load("//tools/build:cc.bzl", "cc_library")

WRITERS = [
    "*_writer.*",
    "keeper.*",
    "merge.*",
    "upkeep.*",
]

cc_package(
    name = "reader",
    exclude = WRITERS,
    visibility = ["//matrix:users"],
    deps = [
        "//matrix/base",
        "//matrix/os",
        "//matrix/result",
        "//support:hash",
        "//support:quantile",
        "//support:write_file",
        "@gauntlet_libs//:json",
        "@gauntlet_libs//:sqlite",
    ],
)

cc_library(
    name = "store",
    srcs = glob(
        WRITERS,
        exclude = ["*.h"],
    ),
    hdrs = glob(
        WRITERS,
        exclude = ["*.cc"],
    ),
    as_one_file = True,
    visibility = ["//matrix:writers"],
    deps = [
        ":reader",
        "//matrix:properties",
        "//matrix/base",
        "//matrix/result",
        "//matrix/spec",
        "//support:hash",
        "//support:write_file",
        "@gauntlet_libs//:absl",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["merge.h"],
    visibility = ["//tools/manual:__pkg__"],
)
