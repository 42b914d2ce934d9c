workspace(name = "gauntlet")

load("//tools/toolchain:dependencies.bzl", "gauntlet_dependencies")

gauntlet_dependencies()

load("//matrix/bazel:repository.bzl", "gauntlet_matrix")

gauntlet_matrix(file = "//matrix:gauntlet.yaml")
