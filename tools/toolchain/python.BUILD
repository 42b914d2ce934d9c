# The BUILD file of @gauntlet_python.
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob([
        "include/**/*.h",
        "nanobind/ext/**/*.h",
        "nanobind/include/**/*.h",
    ]),
    copts = [
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
        "-w",
    ],
    defines = [
        # With a domain of its own, it shares no state with other modules that use nanobind.
        "NB_DOMAIN=gauntlet",
        "Py_LIMITED_API=0x030C0000",
    ],
    includes = [
        "include",
        "nanobind/ext/robin_map/include",
        "nanobind/include",
    ],
    linkstatic = True,
    textual_hdrs = glob(["nanobind/src/*"]),
    visibility = ["//visibility:public"],
)
