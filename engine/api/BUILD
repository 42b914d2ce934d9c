load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine:inside",
    "//engine:users",
])

# The public interface. Its parts are always linked, as nothing in libgauntlet.so calls them.
cc_library(
    name = "api",
    srcs = [
        "csr.cc",
        "model.cc",
        "model_access.h",
        "recipe.cc",
        "state.cc",
    ],
    hdrs = [
        "csr.h",
        "model.h",
        "options.h",
        "quantizer.h",
        "recipe.h",
        "report.h",
        "state.h",
        "tensor.h",
        "tensor_ref.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//engine/base:scalars",
        "//engine/ir",
        "//engine/onnx",
        "//engine/runtime",
        "//engine/runtime:select_backend",
        "//engine/types",
        "//engine/types:generation",
        "//engine/types:status",
        "//support:write_file",
        "@gauntlet_libs//:absl",
    ],
    alwayslink = True,
)

cc_library(
    name = "model_access",
    hdrs = ["model_access.h"],
    deps = [":api"],
)

# Apart, so that only those who want it link prometheus-cpp.
cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":api",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:prometheus",
    ],
    alwayslink = True,
)

cc_test(
    name = "api_test",
    size = "small",
    srcs = [
        "interpret_test.cc",
        "layers_test.cc",
        "metrics_test.cc",
        "recipe_test.cc",
        "weights_test.cc",
    ],
    data = glob(["testdata/*"]),
    deps = [
        ":api",
        ":metrics",
        "//engine/base:interrupt",
        "//engine/base:scalars",
        "//engine/testing:onnx_text",
        "@gauntlet_libs//:gtest_main",
        "@gauntlet_libs//:prometheus",
    ],
)

filegroup(
    name = "public_headers",
    srcs = glob(
        ["*.h"],
        exclude = ["model_access.h"],
    ),
    visibility = ["//tools/package:__pkg__"],
)

cc_test(
    name = "first_release_program",
    size = "small",
    srcs = ["first_release_program.cc"],
    args = [
        "suites/models/cases/bert/model.onnx",
        "recipe.txt",
    ],
    data = ["//suites/models/cases:bert"],
    optimize = "none",
    deps = [
        ":api",
        ":metrics",
        "@gauntlet_libs//:prometheus",
    ],
)
