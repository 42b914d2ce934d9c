package(default_visibility = [
    "//engine:__subpackages__",
    "//suites:__subpackages__",
])

cc_library(
    name = "vector_math",
    srcs = ["vector_math.cc"],
    hdrs = ["vector_math.h"],
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    deps = ["//engine/base:scalars"],
)

cc_library(
    name = "cpu",
    srcs = [
        "cpu_backend.cc",
        "index_program.cc",
        "interpreter.cc",
        "steps.cc",
    ],
    hdrs = [
        "cpu_backend.h",
        "index_program.h",
        "interpreter.h",
        "steps.h",
    ],
    copts = ["-O2"],
    deps = [
        ":vector_math",
        "//engine/compiler:backend",
        "@gauntlet_libs//:blas",
    ],
)
