load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//matrix:users"])

cc_package(
    name = "expand",
    copts = ["-O2"],
    deps = [
        "//matrix/base",
        "//matrix/spec",
    ],
)
