"""The environments that the Python module is compiled against and tested with."""

load(":environment.bzl", "install")

def _bindings_impl(ctx):
    prefix = install(ctx, "bindings")
    ctx.symlink(prefix + "/include/python3.12", "include")
    ctx.symlink(prefix + "/lib/python3.12/site-packages/nanobind", "nanobind")
    ctx.symlink(ctx.attr._build_file, "BUILD")
    ctx.file("prefix.bzl", "PYTHON_PREFIX = %r\n" % prefix)

_bindings = repository_rule(
    implementation = _bindings_impl,
    attrs = {"_build_file": attr.label(default = Label("//tools/toolchain:python.BUILD"))},
    environ = ["GAUNTLET_CACHE", "XDG_CACHE_HOME"],
    local = True,
)

def _interpreter_impl(ctx):
    prefix = install(ctx, ctx.attr.environment)
    ctx.file("python", '#!/bin/sh\nexec "%s/bin/python" "$@"\n' % prefix)
    ctx.file("BUILD", 'exports_files(["python"])\n')

_interpreter = repository_rule(
    implementation = _interpreter_impl,
    attrs = {"environment": attr.string()},
    environ = ["GAUNTLET_CACHE", "XDG_CACHE_HOME"],
    local = True,
)

def python_repositories():
    """Defines @gauntlet_python and @gauntlet_torch. Each is installed only when a target needs it."""
    _bindings(name = "gauntlet_python")
    _interpreter(name = "gauntlet_torch", environment = "torch")
