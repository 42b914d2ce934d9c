load("//tools/build:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//engine/api:__pkg__",
    "//engine/tune:__pkg__",
    "//suites:__subpackages__",
])

cc_library(
    name = "runtime",
    srcs = [
        "block_pool.cc",
        "context_impl.cc",
        "copy_rate.cc",
        "engine.cc",
        "prompt_groups.cc",
        "shape_policy.cc",
        "state_impl.cc",
        "state_plans.cc",
        "variant.cc",
        "weight_set.cc",
    ],
    hdrs = [
        "block_pool.h",
        "context_impl.h",
        "copy_rate.h",
        "engine.h",
        "prompt_groups.h",
        "shape_policy.h",
        "state_impl.h",
        "state_plans.h",
        "variant.h",
        "weight_set.h",
    ],
    deps = [
        "//engine/backends",
        "//engine/base:interrupt",
        "//engine/base:lru_cache",
        "//engine/base:scalars",
        "//engine/compiler",
        "//engine/ir",
        "//engine/plan",
        "//engine/program",
        "//engine/quant",
        "//engine/quant/auto",
        "//engine/state",
        "//engine/types",
        "//engine/types:generation",
        "//engine/types:status",
        "//support:hash",
        "@gauntlet_libs//:absl",
    ],
)

cc_library(
    name = "select_backend",
    srcs = ["select_backend.cc"],
    hdrs = ["select_backend.h"],
    deps = [
        "//engine/backends",
        "//engine/backends/cpu",
        "//engine/backends/cuda",
        "//engine/types",
        "//engine/types:status",
        "@gauntlet_libs//:absl",
    ],
)

cc_test(
    name = "runtime_test",
    size = "small",
    srcs = [
        "context_test.cc",
        "prompt_groups_test.cc",
    ],
    deps = [
        ":runtime",
        "//engine/backends/cpu",
        "//engine/testing:shorthands",
        "//engine/types",
        "@gauntlet_libs//:gtest_main",
    ],
)
