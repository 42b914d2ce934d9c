load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//dashboards:users"])

cc_package(
    name = "metrics",
    deps = [
        "//dashboards/digest",
        "//matrix/base",
        "//matrix/history",
        "@gauntlet_libs//:httplib",
        "@gauntlet_libs//:prometheus",
        "@gauntlet_libs//:re2",
    ],
)
