workspace(name = "gauntlet")

load("//tools/toolchain:dependencies.bzl", "gauntlet_dependencies")

gauntlet_dependencies()

load("//matrix/bazel:repository.bzl", "gauntlet_matrix")

gauntlet_matrix(file = "//matrix:gauntlet.yaml")

load("//suites/conformance:node_tests.bzl", "onnx_node_tests")

onnx_node_tests(name = "onnx_node_tests")
