load("//tools/build:cc.bzl", "cc_binary")

cc_binary(
    name = "_native.abi3.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = [
        "-Os",
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
    ],
    linkopts = ["-Wl,--version-script=$(location exports.lds),--gc-sections"],
    linkshared = True,
    visibility = ["//engine/python:__pkg__"],
    deps = [
        "exports.lds",
        "//engine/api",
        "//engine/base:interrupt",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
        "@gauntlet_python//:nanobind",
    ],
)
