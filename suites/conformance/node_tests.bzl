"""Finds ONNX's node tests in the pinned Python environment, which is installed on first use."""

def _impl(ctx):
    ctx.read(ctx.attr._lock)
    installed = ctx.execute([ctx.path(ctx.attr._install), "python"], timeout = 3600, quiet = True)
    if installed.return_code != 0:
        fail(installed.stderr)
    folder = installed.stdout.strip() + "/lib/python3.12/site-packages/onnx/backend/test/data/node"
    ctx.file("installed_node_tests.h", 'inline constexpr char kInstalledNodeTests[] = R"(%s)";\n' % folder)
    ctx.file("BUILD", 'cc_library(name = "folder", hdrs = ["installed_node_tests.h"], visibility = ["//visibility:public"])\n')

onnx_node_tests = repository_rule(
    implementation = _impl,
    attrs = {
        "_install": attr.label(default = Label("//tools/toolchain:install")),
        "_lock": attr.label(default = Label("//tools/toolchain:locks/python.txt")),
    },
    environ = ["GAUNTLET_CACHE", "XDG_CACHE_HOME"],
    local = True,
)
