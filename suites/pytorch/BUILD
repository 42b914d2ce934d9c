load("//tools/build:sh_test.bzl", "sh_test")

# Each takes minutes, and large libraries. The nightly runs them through the matrix.
[
    sh_test(
        name = name,
        size = "enormous",
        srcs = ["run.sh"],
        args = ["$(rootpath //engine/python:wheel)"] + files,
        data = glob(["*.py"]) + [
            "//:README.md",
            "//engine/python:wheel",
            "//engine/python/tests:files",
            "//engine/python/tests:run_pytest.sh",
            "//examples/pytorch",
            "//suites/models/cases:bert",
            "//tools/toolchain:install",
            "//tools/toolchain:locks/models.pip.txt",
            "//tools/toolchain:locks/models.txt",
            "//tools/toolchain:locks/nvrtc.txt",
        ],
        env_inherit = ["PYTORCH_PYTHON"],
        tags = [
            "local",
            "manual",
        ],
    )
    for name, files in {
        "architectures": ["suites/pytorch/architectures_test.py"],
        "on_a_gpu": [
            "engine/python/tests/backend_test.py",
            "engine/python/tests/gpu_test.py",
        ],
        "operators": ["suites/pytorch/operators_test.py"],
        "programs": [
            "suites/pytorch/programs_test.py",
            "suites/pytorch/readme_test.py",
        ],
    }.items()
]
