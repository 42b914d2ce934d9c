package(default_visibility = [
    "//engine:__subpackages__",
    "//suites:__subpackages__",
])

cc_library(
    name = "quantizer",
    srcs = ["quantizer.cc"],
    hdrs = ["//engine/api:quantizer.h"],
    deps = [
        "//engine/base:hash",
        "//engine/base:status",
    ],
)

cc_library(
    name = "quant",
    srcs = [
        "encode.cc",
        "quantize.cc",
    ],
    hdrs = [
        "encode.h",
        "quantize.h",
    ],
    deps = [
        "//engine/compiler:backend",
        "//engine/ir",
    ],
)
