"""Gauntlet's repositories, for a MODULE.bazel file: see docs/bazel.md."""

load("//suites/conformance:node_tests.bzl", "onnx_node_tests")
load("//tools/toolchain:libraries_repository.bzl", "libraries_repository")
load("//tools/toolchain:python_repositories.bzl", "python_repositories")
load(":repository.bzl", "matrix_repository")

def _impl(ctx):
    files = [tag.file for module in ctx.modules if module.is_root for tag in module.tags.matrix]
    if len(files) > 1:
        fail("call gauntlet.matrix once; a suite names another file with the macro's `matrix`")
    libraries_repository(name = "gauntlet_libs")
    matrix_repository(name = "gauntlet_matrix", file = files[0] if files else None)
    onnx_node_tests(name = "onnx_node_tests")
    python_repositories()

gauntlet = module_extension(
    implementation = _impl,
    tag_classes = {"matrix": tag_class(
        attrs = {"file": attr.label(mandatory = True)},
        doc = "Names the matrix file for gauntlet_suite. Only the root module's counts.",
    )},
)
