load("@gauntlet_libs//:prefix.bzl", "CUDNN_FRONTEND_FOLDER", "PREFIX")
load("@gauntlet_python//:prefix.bzl", "PYTHON_PREFIX")
load("//tools/package:version.bzl", "VERSION")

# That of the compiler's sysroot. The build fails if a library needs a later one.
GLIBC = "2.34"

PYTHON = "'%s/bin/python' -I -B" % PYTHON_PREFIX

# Apart from the wheel, so that a change of Python code does not repeat it.
genrule(
    name = "binaries",
    srcs = [
        "//engine/python/native:_native.abi3.so",
        "//tools/cli:gauntlet",
        "//tools/package:private_libraries.py",
    ],
    outs = ["binaries.zip"],
    cmd = " ".join([
        PYTHON,
        "$(location //tools/package:private_libraries.py) $@ '%s' '%s' %s" % (PREFIX, CUDNN_FRONTEND_FOLDER, GLIBC),
        "$(location //engine/python/native:_native.abi3.so) $(location //tools/cli:gauntlet)",
    ]),
    tags = [
        "no-remote-exec",
        "wheel",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "gauntlet/**/*.py",
        "gauntlet/**/*.pyi",
    ]) + ["gauntlet/py.typed"],
)

genrule(
    name = "wheel",
    srcs = [
        ":binaries",
        ":sources",
        "//:LICENSE",
        "//:README.md",
        "//:pyproject.toml",
        "//tools/package:write_wheel.py",
    ],
    outs = ["gauntlet_engine-%s-cp312-abi3-manylinux_%s_x86_64.whl" % (
        VERSION,
        GLIBC.replace(".", "_"),
    )],
    cmd = " ".join([
        PYTHON,
        "$(location //tools/package:write_wheel.py) $@",
        VERSION,
        "$(location :binaries) $(locations :sources)",
    ]),
    tags = [
        "no-remote-exec",
        "wheel",
    ],
    visibility = ["//visibility:public"],
)
