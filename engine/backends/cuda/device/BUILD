load("//tools/build:cc.bzl", "cc_library")

package(default_visibility = [
    "//engine/backends/cuda:__subpackages__",
    "//suites/harness:__pkg__",
])

cc_library(
    name = "device",
    srcs = [
        "device.cc",
        "real_device.cc",
        "real_libraries.cc",
        "trace_range.cc",
    ],
    hdrs = [
        "cublaslt_api.h",
        "cudnn_api.h",
        "cusparse_api.h",
        "cusparselt_api.h",
        "device.h",
        "real_device.h",
        "real_libraries.h",
        "step_observer.h",
        "trace_range.h",
    ],
    as_one_file = True,
    deps = [
        "//engine/backends",
        "//engine/backends/cuda/libraries",
        "//engine/plan",
        "//engine/target:probe",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cuda_headers",
    ],
)
