# What `check`, `bench` and the suites judge models with.
package(default_visibility = [
    "//engine:__subpackages__",
    "//engine:tools",
    "//suites:__subpackages__",
])

cc_library(
    name = "accuracy",
    srcs = ["accuracy.cc"],
    hdrs = ["accuracy.h"],
    deps = [
        "//engine/api:values",
        "//engine/ir",
    ],
)

cc_library(
    name = "check",
    srcs = [
        "latency.cc",
        "sample_inputs.cc",
        "size_formula.cc",
    ],
    hdrs = [
        "latency.h",
        "sample_inputs.h",
        "size_formula.h",
    ],
    deps = [
        ":accuracy",
        "//engine/api",
        "//engine/onnx:program_h",
    ],
)
