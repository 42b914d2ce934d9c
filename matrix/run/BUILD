load("//matrix:package.bzl", "cc_package")

package(default_visibility = ["//matrix:writers"])

cc_package(
    name = "run",
    deps = [
        "//engine/target",
        "//engine/target:probe",
        "//matrix:properties",
        "//matrix/base",
        "//matrix/expand",
        "//matrix/result",
        "//matrix/spec",
        "//matrix/store",
        "@gauntlet_libs//:json",
    ],
)
