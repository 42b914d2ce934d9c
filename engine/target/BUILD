load("//tools/build:cc.bzl", "cc_library", "cc_test")

# The one part of the engine that the matrix and the dashboards may use.
package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    deps = ["@gauntlet_libs//:absl"],
)

cc_library(
    name = "probe",
    srcs = ["probe.cc"],
    hdrs = ["probe.h"],
    deps = [
        ":target",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)

cc_test(
    name = "target_test",
    size = "small",
    srcs = ["target_test.cc"],
    deps = [
        ":target",
        "@gauntlet_libs//:gtest_main",
    ],
)

cc_library(
    name = "peaks",
    srcs = ["peaks.cc"],
    hdrs = ["peaks.h"],
    copts = [
        "-O2",
        "-ffp-contract=fast",
    ],
)
