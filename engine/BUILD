# The tools that may use the engine's insides. The matrix's commands are not among them.
package_group(
    name = "tools",
    packages = [
        "//tools/cli/engine",
        "//tools/engine_results",
        "//tools/fuzz/...",
    ],
)
