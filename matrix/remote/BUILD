load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//matrix:writers"])

cc_package(
    name = "remote",
    deps = [
        "//matrix/base",
        "//matrix/os",
        "//matrix/result",
        "//matrix/runner",
        "//matrix/spec",
        "//support:write_file",
        "@gauntlet_libs//:json",
        "@gauntlet_libs//:re2",
    ],
)

# The manual quotes the opening comment.
exports_files(
    ["bundle_files.cc"],
    visibility = ["//tools/manual:__pkg__"],
)
