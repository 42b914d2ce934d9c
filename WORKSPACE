workspace(name = "gauntlet")

load("//tools/toolchain:dependencies.bzl", "gauntlet_dependencies")

gauntlet_dependencies()
