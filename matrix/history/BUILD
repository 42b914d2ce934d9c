load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//matrix:users"])

cc_package(
    name = "history",
    deps = [
        "//matrix/base",
        "//matrix/os",
        "//matrix/result",
        "//matrix/spec",
        "//matrix/store:reader",
        "//support:quantile",
        "@gauntlet_libs//:re2",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["sameness.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
