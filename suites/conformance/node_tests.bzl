"""Offers ONNX's node tests as data, from the pinned Python environment, which is installed on first use."""

def _impl(ctx):
    ctx.read(ctx.attr._lock)
    installed = ctx.execute([ctx.path(ctx.attr._install), "python"], timeout = 3600, quiet = True)
    if installed.return_code != 0:
        fail(installed.stderr)
    ctx.symlink(installed.stdout.strip() + "/lib/python3.12/site-packages/onnx/backend/test/data/node", "node")
    ctx.file("BUILD", 'filegroup(name = "files", srcs = glob(["node/**"]), visibility = ["//visibility:public"])\n')

onnx_node_tests = repository_rule(
    implementation = _impl,
    attrs = {
        "_install": attr.label(default = Label("//tools/toolchain:install")),
        "_lock": attr.label(default = Label("//tools/toolchain:locks/python.txt")),
    },
    environ = ["GAUNTLET_CACHE", "XDG_CACHE_HOME"],
    local = True,
)
