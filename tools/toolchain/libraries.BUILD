# The BUILD file of @gauntlet_libs: one target per library of the `build` environment.
load("@rules_cc//cc:defs.bzl", "cc_library")
load(":libraries.bzl", "LIBRARIES")
load(":prefix.bzl", "LINKS", "NVRTC_FOLDER", "ONEDNN_FOLDER", "PREFIX")

package(default_visibility = ["//visibility:public"])

# A remote worker has only what an action declares. Elsewhere the libraries are used where they are
# installed, so that a program still starts after it is copied out of bazel-bin.
config_setting(
    name = "remote",
    define_values = {"gauntlet_libs": "remote"},
)

cc_library(
    name = "prefix",
    includes = ["include"],
    linkopts = select({
        ":remote": [],
        "//conditions:default": [
            "-L" + PREFIX + "/lib",
            # First, to hide the older NVRTC that comes with cuBLAS.
            "-Wl,-rpath," + NVRTC_FOLDER,
            "-Wl,-rpath," + PREFIX + "/lib",
        ],
    }) + ["-pthread"],
    visibility = ["//visibility:private"],
    deps = select({
        ":remote": ["//remote:shared_libraries"],
        "//conditions:default": [],
    }),
)

[
    cc_library(
        name = name,
        hdrs = glob(["include/" + pattern for pattern in library.headers]),
        defines = library.defines,
        linkopts = select({
            ":remote": [],
            "//conditions:default": [
                ",".join(["-Wl,--push-state,--as-needed"] + ["-l" + link for link in LINKS[name]] + ["--pop-state"]),
            ],
        }),
        deps = [":prefix"] + library.deps,
    )
    for name, library in LIBRARIES.items()
]

cc_library(
    name = "onednn",
    hdrs = glob(["onednn_include/oneapi/**"]),
    includes = ["onednn_include"],
    linkopts = select({
        ":remote": [],
        "//conditions:default": [
            "-Wl,--push-state,--as-needed," + ONEDNN_FOLDER + "/libdnnl.so,--pop-state",
            "-Wl,-rpath," + ONEDNN_FOLDER,
        ],
    }),
    deps = [":prefix"],
)

# Headers only: NVIDIA's libraries are opened on first use, so programs start without them.
cc_library(
    name = "cuda_headers",
    hdrs = glob([
        "cuda/*.h",
        "cuda/*.hpp",
        "cuda/crt/**",
        "cuda/nv/**",
        "cuda/nvtx3/**",
        "include/cudnn*.h",
    ]),
    includes = ["cuda"],
    linkopts = ["-ldl"],
    deps = [":prefix"] + select({
        ":remote": ["//remote:nvrtc"],
        "//conditions:default": [],
    }),
)

cc_library(
    name = "cudnn_frontend",
    hdrs = glob(["cudnn_frontend/include/**/*.h"]),
    includes = ["cudnn_frontend/include"],
    deps = [":cuda_headers"],
)

filegroup(
    name = "gpu_libraries",
    srcs = select({
        ":remote": ["//remote:gpu_libraries"],
        "//conditions:default": [],
    }),
)
