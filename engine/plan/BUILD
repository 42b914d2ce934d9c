load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "plan",
    srcs = [
        "arena.cc",
        "arithmetic.cc",
        "kernel.cc",
        "plan.cc",
        "weights_read.cc",
    ],
    hdrs = [
        "arena.h",
        "arithmetic.h",
        "kernel.h",
        "matrices.h",
        "plan.h",
        "weight_cache.h",
        "weights_read.h",
    ],
    deps = [
        "//engine/base:scalars",
        "//engine/shape",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "plan_test",
    size = "small",
    srcs = ["arena_test.cc"],
    deps = [
        ":plan",
        "@gauntlet_libs//:gtest_main",
    ],
)
