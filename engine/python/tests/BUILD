load("@gauntlet_libs//:prefix.bzl", "NVRTC_FOLDER")
load("//tools/build:sh_test.bzl", "sh_test")

exports_files(
    ["run_pytest.sh"],
    visibility = ["//suites/pytorch:__pkg__"],
)

# gpu_test.py needs a GPU, so the nightly's suite `pytorch` runs it.
filegroup(
    name = "files",
    srcs = glob(["*.py"]) + [
        "cache_entry_1",
        "//suites/generation:models",
        "//suites/models/cases:bert",
    ],
    visibility = ["//suites/pytorch:__pkg__"],
)

[
    sh_test(
        name = name,
        srcs = ["run_pytest.sh"],
        args = [
            "$(rootpath @gauntlet_torch//:python)",
            "$(rootpath //engine/python:wheel)",
            "engine/python/tests/%s.py" % name,
        ],
        data = [
            ":files",
            "//engine/python:wheel",
            "@gauntlet_torch//:python",
        ],
        env = {"GAUNTLET_CUDA_PATH": NVRTC_FOLDER},
        tags = [
            "no-remote-exec",
            "wheel",
        ],
    )
    for name in [
        "backend_test",
        "module_test",
    ]
]
