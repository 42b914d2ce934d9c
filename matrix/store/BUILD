load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//matrix:users"])

cc_package(
    name = "store",
    deps = [
        "//matrix:properties",
        "//matrix/base",
        "//matrix/result",
        "//matrix/spec",
        "@gauntlet_libs//:json",
        "@gauntlet_libs//:sqlite",
    ],
)
