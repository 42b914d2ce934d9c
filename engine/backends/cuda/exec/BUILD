package(default_visibility = ["//engine/backends/cuda:__subpackages__"])

cc_library(
    name = "exec",
    srcs = [
        "conv.cc",
        "data_types.h",
        "driver.cc",
        "executor.cc",
        "gemm.cc",
        "graph_cache.cc",
        "kernel_launcher.cc",
        "launch.cc",
        "sparse.cc",
        "step_preparer.cc",
    ],
    hdrs = [
        "conv.h",
        "driver.h",
        "executable.h",
        "executor.h",
        "gemm.h",
        "graph_cache.h",
        "kernel_launcher.h",
        "launch.h",
        "sparse.h",
        "step_preparer.h",
    ],
    deps = [
        "//engine/backends/cuda/lower",
        "//engine/base:lru_cache",
    ],
)
