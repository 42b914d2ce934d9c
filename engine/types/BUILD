load("//tools/build:cc.bzl", "cc_library")

# The values that every layer passes around. engine/api re-exports the public ones.
package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

cc_library(
    name = "status",
    hdrs = [
        "limits.h",
        "status.h",
    ],
    deps = ["@gauntlet_libs//:absl"],
)

# Always linked, as nothing in libgauntlet.so calls some of its public functions.
cc_library(
    name = "types",
    srcs = [
        "dtype.cc",
        "options.cc",
        "quantizer.cc",
        "tensor.cc",
    ],
    hdrs = [
        "allocator.h",
        "declared.h",
        "dtype.h",
        "options.h",
        "quantizer.h",
        "refs.h",
        "report.h",
        "tensor.h",
        "tensor_ref.h",
    ],
    deps = [
        ":status",
        "//engine/target",
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
    alwayslink = True,
)

cc_library(
    name = "generation",
    hdrs = ["generation.h"],
)

filegroup(
    name = "public_headers",
    srcs = [
        "allocator.h",
        "declared.h",
        "generation.h",
        "options.h",
        "quantizer.h",
        "report.h",
        "tensor.h",
        "tensor_ref.h",
    ],
    visibility = ["//tools/package:__pkg__"],
)
