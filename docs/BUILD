exports_files(glob(["*.md"]))

filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//tools:__subpackages__"],
)
