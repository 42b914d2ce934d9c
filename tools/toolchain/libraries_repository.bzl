"""Makes @gauntlet_libs from the pinned environments."""

load(":environment.bzl", "install", "run")
load(":libraries.bzl", "LIBRARIES")

# Bazel 9 has these only in rule sets, and the rule sets of Bazel 7 may lack them.
_SYMBOLS_IN_RULE_SETS = """
load("@rules_cc//cc/common:cc_common.bzl", _cc_common = "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", _CcInfo = "CcInfo")
cc_info, cc_tools = _CcInfo, _cc_common
"""
_SYMBOLS_BUILT_IN = "cc_info, cc_tools = CcInfo, cc_common\n"

def _expand(link, installed):
    return sorted([name for name in installed if name.startswith(link[:-1])]) if link.endswith("*") else [link]

def _loaded_by(ctx, prefix, files):
    """The names of the environment's libraries that these files load, directly or not."""
    lines = [line.strip() for line in run(ctx, "env", "-u", "LD_LIBRARY_PATH", "ldd", *files).splitlines()]
    return sorted({line.partition(" ")[0]: True for line in lines if " => " + prefix + "/" in line})

def _sonames(ctx, prefix, files):
    return run(ctx, prefix + "/bin/patchelf", "--print-soname", *files).splitlines()

def _impl(ctx):
    prefix = install(ctx, "build")
    nvrtc = install(ctx, "nvrtc") + "/targets/x86_64-linux/lib"
    onednn = install(ctx, "onednn")
    cudnn_frontend = install(ctx, "cudnn-frontend") + "/lib/python3.12/site-packages"
    names = [path.basename for path in ctx.path(prefix + "/lib").readdir()]
    installed = [name[len("lib"):-len(".so")] for name in names if name.endswith(".so")]
    links = {
        name: [expanded for link in library.links for expanded in _expand(link, installed)]
        for name, library in LIBRARIES.items()
    }
    linked = ["%s/lib/lib%s.so" % (prefix, link) for group in links.values() for link in group]
    tools = ["%s/bin/%s" % (prefix, name) for name in ["mold", "x86_64-conda-linux-gnu-ar", "x86_64-conda-linux-gnu-as"]]
    facts = {
        "CUDNN_FRONTEND_FOLDER": cudnn_frontend,
        "LINKS": links,
        "LOADED_BY_PROGRAMS": sorted({name: True for name in _sonames(ctx, prefix, linked) + _loaded_by(ctx, prefix, linked)}),
        "LOADED_BY_TOOLS": _loaded_by(ctx, prefix, tools),
        "NVRTC_FOLDER": nvrtc,
        "ONEDNN_FOLDER": onednn + "/lib",
        "PREFIX": prefix,
    }
    ctx.file("prefix.bzl", "".join(["%s = %r\n" % fact for fact in facts.items()]))
    is_old = native.bazel_version.partition(".")[0] in ["7", "8"]
    ctx.file("cc_symbols.bzl", _SYMBOLS_BUILT_IN if is_old else _SYMBOLS_IN_RULE_SETS)
    for name, target in {
        "BUILD": ctx.attr._build_file,
        "cuda": prefix + "/targets/x86_64-linux/include",
        "cudnn_frontend/include": cudnn_frontend + "/include",
        "include": prefix + "/include",
        "libraries.bzl": ctx.attr._table,
        "onednn_include": onednn + "/include",
        "remote/BUILD": ctx.attr._remote_build_file,
        "remote/build": prefix,
        "remote/nvrtc": nvrtc,
        "remote/onednn": onednn + "/lib",
    }.items():
        ctx.symlink(target, name)

libraries_repository = repository_rule(
    implementation = _impl,
    attrs = {
        "_build_file": attr.label(default = Label("//tools/toolchain:libraries.BUILD")),
        "_remote_build_file": attr.label(default = Label("//tools/toolchain:remote.BUILD")),
        "_table": attr.label(default = Label("//tools/toolchain:libraries.bzl")),
    },
    environ = ["GAUNTLET_CACHE", "XDG_CACHE_HOME"],
    # Checked again by each new Bazel server, in case the cache folder was emptied.
    local = True,
)
