load("//suites/harness:engine_suite.bzl", "engine_suite")

engine_suite(
    name = "kernels",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//tools/manual:__pkg__"],
    deps = [
        "//engine/base:scalars",
        "//engine/compare",
        "//engine/reference",
        "//engine/target",
        "//engine/types",
        "@gauntlet_libs//:absl",
    ],
)
