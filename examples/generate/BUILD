load("//tools/build:cc.bzl", "cc_binary")

cc_binary(
    name = "generate",
    srcs = ["main.cc"],
    optimize = "none",
    deps = [
        "//engine/api",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cli11",
    ],
)
