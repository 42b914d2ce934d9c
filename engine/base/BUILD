package(default_visibility = [
    "//engine:__subpackages__",
    "//suites:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "status",
    hdrs = ["status.h"],
    deps = ["@gauntlet_libs//:absl"],
)
