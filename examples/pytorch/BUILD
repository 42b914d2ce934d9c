filegroup(
    name = "pytorch",
    srcs = glob(["*.py"]),
    visibility = ["//suites/pytorch:__pkg__"],
)
