package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = ["@gauntlet_libs//:absl"],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    # CLI11 is slow to optimize, and runs once.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":command",
        "//matrix/base",
        "@gauntlet_libs//:cli11",
    ],
)

cc_binary(
    name = "gauntlet",
    visibility = ["//visibility:public"],
    deps = [
        ":main",
    ],
)
