load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "shape",
    srcs = [
        "dim.cc",
        "guard.cc",
        "shape_env.cc",
    ],
    hdrs = [
        "band.h",
        "dim.h",
        "guard.h",
        "saturating.h",
        "shape_env.h",
    ],
    optimize = "full",
    deps = [
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "shape_test",
    size = "small",
    srcs = [
        "guard_test.cc",
        "shape_test.cc",
    ],
    deps = [
        ":shape",
        "@gauntlet_libs//:gtest_main",
    ],
)
