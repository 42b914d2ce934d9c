# The engine is left out: it never imports the matrix.
package_group(
    name = "users",
    packages = [
        "//dashboards/...",
        "//matrix/...",
        "//suites/...",
        "//tools/...",
    ],
)

cc_library(
    name = "properties",
    hdrs = ["properties.h"],
    visibility = ["//visibility:public"],
)

exports_files([
    "gauntlet.schema.json",
    "gauntlet.yaml",
    "properties.h",
])

filegroup(
    name = "samples",
    srcs = ["gauntlet.schema.json"] + glob(["**/gauntlet.yaml"]),
    visibility = [":users"],
)
