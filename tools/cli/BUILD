load("//tools/build:cc.bzl", "cc_binary", "cc_library")
load("//tools/package:version.bzl", "VERSION")

package(default_visibility = [":__subpackages__"])

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = ["@gauntlet_libs//:absl"],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    local_defines = ["GAUNTLET_VERSION='\"%s\"'" % VERSION],
    deps = [
        ":command",
        "//matrix/base",
        "//matrix/os",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:cli11",
    ],
)

cc_library(
    name = "shared_flags",
    srcs = ["shared_flags.cc"],
    hdrs = ["shared_flags.h"],
    deps = [
        ":command",
        "//matrix/base",
        "//matrix/history",
        "//matrix/http",
        "//matrix/os",
        "//matrix/run",
        "//matrix/runner",
        "//matrix/spec",
        "//matrix/store:reader",
        "@gauntlet_libs//:absl",
    ],
)

cc_library(
    name = "run_output",
    srcs = ["run_output.cc"],
    hdrs = ["run_output.h"],
    deps = [
        ":command",
        "//matrix/base",
        "//matrix/result",
        "@gauntlet_libs//:absl",
    ],
)

cc_library(
    name = "ad_hoc",
    srcs = ["ad_hoc.cc"],
    hdrs = ["ad_hoc.h"],
    deps = [
        ":run_output",
        "//matrix/base",
        "//matrix/client",
        "//matrix/run",
        "//matrix/store:reader",
        "@gauntlet_libs//:absl",
    ],
)

# `run`, the `work` that its Slurm tasks call, and the `log` that shows what failed.
cc_library(
    name = "run_commands",
    srcs = [
        "log_command.cc",
        "run_command.cc",
        "work_command.cc",
    ],
    as_one_file = True,
    deps = [
        ":run_output",
        ":shared_flags",
        "//matrix/base",
        "//matrix/client",
        "//matrix/diagnose",
        "//matrix/history",
        "//matrix/os",
        "//matrix/remote",
        "//matrix/result",
        "//matrix/run",
        "//matrix/slurm",
        "//matrix/store:reader",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:json",
    ],
    alwayslink = True,
)

cc_library(
    name = "matrix_commands",
    srcs = [
        "backup_command.cc",
        "bisect_command.cc",
        "bundle_command.cc",
        "explain_command.cc",
        "export_command.cc",
        "gate_command.cc",
        "ingest_command.cc",
        "json_output.cc",
        "json_output.h",
        "metrics_command.cc",
        "plan_command.cc",
        "prune_command.cc",
        "report_command.cc",
        "serve_command.cc",
        "token_command.cc",
        "trends_command.cc",
        "upload_command.cc",
    ],
    as_one_file = True,
    deps = [
        ":command",
        ":run_output",
        ":shared_flags",
        "//dashboards/metrics",
        "//dashboards/pages",
        "//dashboards/server",
        "//matrix/base",
        "//matrix/client",
        "//matrix/diagnose",
        "//matrix/gate",
        "//matrix/history",
        "//matrix/http",
        "//matrix/ingest",
        "//matrix/os",
        "//matrix/remote",
        "//matrix/result",
        "//matrix/run",
        "//matrix/runner",
        "//matrix/service",
        "//matrix/spec",
        "//matrix/store",
        "//matrix/store:reader",
        "//support:write_file",
        "@gauntlet_libs//:absl",
        "@gauntlet_libs//:json",
    ],
    alwayslink = True,
)

cc_library(
    name = "setup_commands",
    srcs = [
        "completions_command.cc",
        "init_command.cc",
    ],
    as_one_file = True,
    deps = [
        ":command",
        ":shared_flags",
        "//matrix/base",
        "//matrix/os",
        "//matrix/spec",
        "//matrix/starter",
        "//support:write_file",
        "@gauntlet_libs//:absl",
    ],
    alwayslink = True,
)

# What `tools/gauntlet` builds for `run` and `log`, so that a first run waits for nothing else.
cc_binary(
    name = "gauntlet_run",
    deps = [
        ":main",
        ":run_commands",
    ],
)

# The commands that need no engine. Their tests use this, and so do not rerun when a kernel changes.
cc_binary(
    name = "gauntlet_matrix",
    testonly = True,
    visibility = ["//matrix:users"],
    deps = [
        ":main",
        ":matrix_commands",
        ":run_commands",
        ":setup_commands",
    ],
)

cc_binary(
    name = "gauntlet",
    visibility = ["//visibility:public"],
    deps = [
        ":main",
        ":matrix_commands",
        ":run_commands",
        ":setup_commands",
        "//tools/cli/engine",
    ],
)
