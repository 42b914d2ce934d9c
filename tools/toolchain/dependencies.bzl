"""The repositories that Gauntlet builds against, for a WORKSPACE file."""

load(":libraries_repository.bzl", "libraries_repository")
load(":python_repositories.bzl", "python_repositories")

def _stand_in_impl(ctx):
    ctx.file("BUILD")
    package = ctx.attr.path.rpartition("/")[0]
    if package:
        ctx.file(package + "/BUILD")
    ctx.file(ctx.attr.path, ctx.attr.content)

_stand_in = repository_rule(
    implementation = _stand_in_impl,
    attrs = {"content": attr.string(), "path": attr.string()},
)

def _forward_to_native(rules):
    return "".join(["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(rule) for rule in rules])

# What Bazel's built-in WORKSPACE suffix would download, even for a C++ build.
_STAND_INS = {
    "bazel_skylib": (
        "bzl_library.bzl",
        "def bzl_library(name, srcs = [], **_kwargs):\n    native.filegroup(name = name, srcs = srcs)\n",
    ),
    "rules_cc": ("cc/defs.bzl", _forward_to_native([
        "cc_binary",
        "cc_import",
        "cc_library",
        "cc_proto_library",
        "cc_test",
        "cc_toolchain",
        "cc_toolchain_suite",
    ])),
    "rules_python": ("python/defs.bzl", _forward_to_native(["py_binary", "py_library", "py_runtime", "py_test"])),
}

def gauntlet_dependencies():
    """Defines Gauntlet's repositories, and stand-ins for the rule sets that the workspace has not defined."""
    libraries_repository(name = "gauntlet_libs")
    python_repositories()
    for name, (path, content) in _STAND_INS.items():
        if not native.existing_rule(name):
            _stand_in(name = name, path = path, content = content)
