load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//dashboards:users"])

cc_package(
    name = "digest",
    deps = [
        "//matrix/base",
        "//matrix/history",
    ],
)
