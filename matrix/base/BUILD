package(default_visibility = ["//matrix:users"])

cc_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:xxhash",
    ],
)
