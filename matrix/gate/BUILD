load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//matrix:writers"])

cc_package(
    name = "gate",
    deps = [
        "//matrix/base",
        "//matrix/expand",
        "//matrix/history",
        "//matrix/result",
        "//matrix/spec",
        "//matrix/store:reader",
        "//support:quantile",
        "@gauntlet_libs//:json",
        "@gauntlet_libs//:re2",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["rule_changes.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
