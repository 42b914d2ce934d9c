load("//matrix:package.bzl", "cc_package")
load("//tools/build:cc.bzl", "cc_library")

package(default_visibility = ["//matrix:users"])

BUILD_EVENTS = [
    "bazel_outputs",
    "build_events",
]

cc_package(
    name = "formats",
    exclude = [name + ".*" for name in BUILD_EVENTS],
    deps = [
        "//matrix:properties",
        "//matrix/base",
        "//matrix/result",
        "//support:hash",
        "@gauntlet_libs//:expat",
        "@gauntlet_libs//:json",
        "@gauntlet_libs//:re2",
    ],
)

# Apart, so that the programs which run tests do not link OpenSSL.
cc_library(
    name = "build_events",
    srcs = [name + ".cc" for name in BUILD_EVENTS],
    hdrs = [name + ".h" for name in BUILD_EVENTS],
    as_one_file = True,
    deps = [
        ":formats",
        "//matrix/base",
        "//matrix/result",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:crypto",
        "@gauntlet_libs//:json",
        "@gauntlet_libs//:re2",
    ],
)

# The manual quotes the opening comment.
exports_files(
    [
        "build_events.cc",
        "junit_reader.cc",
    ],
    visibility = ["//tools/manual:__pkg__"],
)
