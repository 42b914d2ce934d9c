exports_files(glob(["*.md"]))

filegroup(
    name = "pages",
    srcs = glob([
        "*.md",
        "*.png",
    ]),
    visibility = ["//tools:__subpackages__"],
)
