load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//suites/sweep:__pkg__",
])

cc_library(
    name = "threads",
    srcs = [
        "cores.cc",
        "thread_pool.cc",
    ],
    hdrs = [
        "cores.h",
        "thread_pool.h",
    ],
    deps = ["@gauntlet_libs//:absl"],
)

cc_test(
    name = "threads_test",
    size = "small",
    srcs = ["threads_test.cc"],
    deps = [
        ":threads",
        "@gauntlet_libs//:gtest_main",
    ],
)
