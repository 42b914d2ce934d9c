load("//tools/build:sh_test.bzl", "sh_test")

sh_test(
    name = "mutation_test",
    size = "small",
    srcs = ["//matrix/testing:pytest.sh"],
    args = ["$(rootpath mutation_test.py)"],
    data = glob(["*.py"]) + ["equivalent.toml"],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
)

sh_test(
    name = "equivalent_test",
    size = "small",
    srcs = ["//matrix/testing:pytest.sh"],
    args = ["$(rootpath equivalent_test.py)"],
    data = glob(["*.py"]) + ["equivalent.toml"],
    env_inherit = ["GAUNTLET_REQUIRE_TOOLS"],
    # It reads the checkout's sources, as tools/mutate does, so its result is never cached.
    tags = [
        "external",
        "local",
    ],
)
