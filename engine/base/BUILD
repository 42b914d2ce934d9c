load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "scalars",
    srcs = [
        "elements.cc",
        "scalar_fn.cc",
    ],
    hdrs = [
        "elements.h",
        "scalar_fn.h",
        "scalar_math.h",
        "scaling.h",
        "small_float.h",
    ],
    copts = [
        "-O3",
        "-fno-math-errno",
        "-fno-trapping-math",
    ],
    deps = ["//engine/types"],
)

filegroup(
    name = "device_headers",
    srcs = [
        "scalar_math.h",
        "small_float.h",
    ],
)

cc_library(
    name = "lru_cache",
    hdrs = ["lru_cache.h"],
    deps = ["@gauntlet_libs//:absl"],
)

cc_test(
    name = "base_test",
    size = "small",
    srcs = ["base_test.cc"],
    deps = [
        ":scalars",
        "//engine/types",
        "//support:hash",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "name_pattern",
    hdrs = ["name_pattern.h"],
)

cc_library(
    name = "interrupt",
    srcs = ["interrupt.cc"],
    hdrs = ["interrupt.h"],
    deps = ["@gauntlet_libs//:absl"],
)
