exports_files([
    "LICENSE",
    "README.md",
    "pyproject.toml",
    "tools/gauntlet",
])

filegroup(
    name = "front_pages",
    srcs = [
        "LICENSE",
        "README.md",
    ],
    visibility = ["//tools:__subpackages__"],
)

filegroup(
    name = "workflows",
    srcs = glob([".github/**"]),
    visibility = ["//tools:__subpackages__"],
)
