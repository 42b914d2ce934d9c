# The matrix's commands, tried as a user would.

COMMAND = [
    "//matrix/testing:libcuda.so.1",
    "//tools/cli:gauntlet_matrix",
]

DEPS = [
    "//matrix/testing",
    "@gauntlet_libs//:gtest_main",
]

cc_test(
    name = "commands_test",
    size = "large",
    srcs = [
        "gate_test.cc",
        "ingest_test.cc",
        "run_test.cc",
    ],
    data = COMMAND + glob(["data/*"]),
    deps = DEPS,
)

cc_test(
    name = "slurm_test",
    size = "large",
    srcs = ["slurm_test.cc"],
    data = COMMAND + ["in_cluster.sh"],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
    # It makes namespaces of its own.
    tags = ["no-sandbox"],
    deps = DEPS,
)

sh_test(
    name = "files_test",
    size = "large",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath files_test.py)",
        "jsonschema",
        "yaml",
    ],
    data = COMMAND + [
        "files_test.py",
        "//:workflows",
        "//docs:pages",
        "//matrix:samples",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)
