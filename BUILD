exports_files([
    "LICENSE",
    "README.md",
])

filegroup(
    name = "workflows",
    srcs = glob([".github/**"]),
    visibility = ["//tools:__subpackages__"],
)
