cc_library(
    name = "engine_results",
    srcs = ["engine_results.cc"],
    hdrs = ["engine_results.h"],
    visibility = [
        "//suites:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//engine/api",
        "//matrix:properties",
    ],
)
