load("@gauntlet_libs//:prefix.bzl", "CUDNN_FRONTEND_FOLDER", "ONEDNN_FOLDER", "PREFIX")
load("//tools/build:cc.bzl", "cc_binary")
load(":version.bzl", "VERSION")

exports_files(
    [
        "private_libraries.py",
        "write_wheel.py",
    ],
    visibility = ["//engine/python:__pkg__"],
)

cc_binary(
    name = "libgauntlet.so",
    linkopts = ["-Wl,-soname,libgauntlet.so,-z,defs"],
    linkshared = True,
    deps = [
        "//engine/api",
        "//engine/api:metrics",
    ],
)

# A folder of the package: what goes into it, and the start of those paths that is left out.
CONTENTS = {
    "bin": ("//tools/cli:gauntlet", "tools/cli"),
    "include/gauntlet/engine": ("//engine/api:public_headers", "engine"),
    "include/gauntlet/engine/types": ("//engine/types:public_headers", "engine/types"),
    "include/gauntlet/matrix": ("//matrix:properties.h", "matrix"),
    "lib": (":libgauntlet.so", "tools/package"),
    "lib/cmake/gauntlet": (":cmake", "tools/package"),
    "share/doc/gauntlet": ("//:front_pages", "."),
    "share/doc/gauntlet/docs": ("//docs:pages", "docs"),
    "share/gauntlet": ("//matrix:gauntlet.schema.json", "matrix"),
    "share/gauntlet/dashboards": ("//dashboards:monitoring", "dashboards"),
    "share/gauntlet/dashboards/assets": ("//dashboards/pages:assets", "dashboards/pages/assets"),
    "share/gauntlet/examples/bert": ("//suites/models/cases:bert", "suites/models/cases/bert"),
    "share/gauntlet/examples/cmake": ("//examples/cmake:files", "examples/cmake"),
    "share/gauntlet/systemd": ("//matrix/service:systemd", "matrix/service/systemd"),
}

filegroup(
    name = "cmake",
    srcs = glob(["*.cmake"]),
)

genrule(
    name = "package",
    srcs = ["assemble.sh"] + [label for label, _ in CONTENTS.values()],
    outs = ["gauntlet.tar.gz"],
    cmd = "$(location assemble.sh) $@ '%s' '%s' '%s' %s %s" % (
        PREFIX,
        ONEDNN_FOLDER,
        CUDNN_FRONTEND_FOLDER,
        VERSION,
        " ".join([
            "--into %s '%s' $(locations %s)" % (folder, start, label)
            for folder, (label, start) in CONTENTS.items()
        ]),
    ),
    visibility = ["//visibility:public"],
)
