load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//tools/cli:__pkg__"])

cc_package(
    name = "gate",
    deps = [
        "//matrix/base",
        "//matrix/expand",
        "//matrix/history",
        "//matrix/result",
        "//matrix/run",
        "//matrix/spec",
        "//matrix/store",
        "@gauntlet_libs//:json",
    ],
)
