load("//tools/build:cc.bzl", "cc_test")
load("//tools/build:sh_test.bzl", "sh_test")

# The matrix's commands, tried as a user would.

exports_files(
    [
        "onnx_models.py",
        "project.py",
    ],
    visibility = ["//tools/manual:__pkg__"],
)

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
        "faults_test.cc",
        "gate_test.cc",
        "ingest_test.cc",
        "limits_test.cc",
        "run_test.cc",
    ],
    data = COMMAND + glob(["data/*"]),
    deps = [
        "@gauntlet_libs//:absl",
    ] + DEPS,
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
    name = "slurm_sites_test",
    size = "large",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath slurm_sites_test.py)",
        "xdist",
        "yaml",
        "/usr/sbin/slurmctld",
        "/usr/sbin/slurmd",
    ],
    data = COMMAND + [
        "conftest.py",
        "in_cluster.sh",
        "project.py",
        "serving.py",
        "slurm_sites_test.py",
        "//matrix:gauntlet.yaml",
    ],
    # Its tests mostly wait, each beside a cluster in namespaces of its own.
    env = {"PYTEST_ADDOPTS": "-n 4"},
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
    tags = ["no-sandbox"],
)

sh_test(
    name = "init_test",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath init_test.py)",
        "jsonschema",
        "yaml",
        "/usr/bin/cmake",
        "/usr/include/gtest",
    ],
    data = COMMAND + [
        "init_test.py",
        "//matrix:samples",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)

sh_test(
    name = "manual_test",
    size = "large",
    srcs = ["//matrix/testing:pytest.sh"],
    args = ["$(rootpath manual_test.py)"],
    data = [
        "manual_test.py",
        "//:front_pages",
        "//docs:pages",
        "//matrix/testing:libcuda.so.1",
        "//suites/generation:models",
        "//suites/models/cases",
        "//suites/models/full",
        "//tools/cli:gauntlet",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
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
        "//docs:pages",
        "//matrix:samples",
    ] + glob(["data/matrix-*.yaml"]),
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)

# On ONNX models that the tests write.
[sh_test(
    name = name,
    size = "large",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath %s.py)" % name,
        "numpy",
    ],
    data = [
        "conftest.py",
        "onnx_models.py",
        "project.py",
        "serving.py",
        name + ".py",
        "//suites/generation:models",
        "//tools/cli:gauntlet",
        "//tools/cli:gauntlet_matrix",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
) for name in [
    "model_data_test",
    "model_generation_test",
    "model_suites_test",
    "model_tuning_test",
    "model_verdicts_test",
]]

sh_test(
    name = "action_test",
    size = "large",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath action_test.py)",
        "yaml",
    ],
    data = COMMAND + [
        "action_test.py",
        "conftest.py",
        "project.py",
        "serving.py",
        "//:workflows",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)

sh_test(
    name = "launcher_test",
    size = "small",
    srcs = ["//matrix/testing:pytest.sh"],
    args = ["$(rootpath launcher_test.py)"],
    data = [
        "conftest.py",
        "launcher_test.py",
        "project.py",
        "serving.py",
        "//:tools/gauntlet",
        "//tools/cli:gauntlet_run",
    ],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)

# On real pytest, GoogleTest and CTest projects.
[sh_test(
    name = name,
    size = "large",
    srcs = ["//matrix/testing:pytest.sh"],
    args = [
        "$(rootpath %s.py)" % name,
        "numpy",
        "pytest_benchmark",
        "pytest_rerunfailures",
        "pytest_subtests",
        "xdist",
        "/usr/bin/cmake",
        "/usr/include/gtest",
    ],
    data = [
        "conftest.py",
        "project.py",
        "serving.py",
        "//matrix/service:systemd",
        name + ".py",
    ] + COMMAND + glob(["data/*"]),
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
) for name in [
    "bazel_suites_test",
    "branches_test",
    "build_events_test",
    "bundles_test",
    "cpp_adapters_test",
    "demands_test",
    "merging_test",
    "server_test",
    "pytest_adapter_test",
    "random_faults_test",
    "store_formats_test",
    "verdicts_test",
    "working_day_test",
]]
