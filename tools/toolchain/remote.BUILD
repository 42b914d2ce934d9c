# The BUILD file of @gauntlet_libs//remote: the compiler and the shared libraries as declared inputs.
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_library", "cc_toolchain")
load("//:prefix.bzl", "LOADED_BY_PROGRAMS", "LOADED_BY_TOOLS")

package(default_visibility = ["//:__pkg__"])

TRIPLE = "x86_64-conda-linux-gnu"

GCC = "build/lib/gcc/%s/*/" % TRIPLE

SYSROOT = "build/%s/sysroot/" % TRIPLE

# One target, so that they land in one folder, where each looks for the others.
cc_library(
    name = "shared_libraries",
    srcs = ["build/lib/" + name for name in LOADED_BY_PROGRAMS] + ["onednn/libdnnl.so.3"],
)

# Nothing links to it. Its folder joins the program's search path, where dlopen finds it.
cc_library(
    name = "nvrtc",
    srcs = ["nvrtc/libnvrtc.so.13"] + glob(
        ["nvrtc/libnvrtc-builtins.so.*"],
        exclude = ["nvrtc/*.so.*.*.*"],
    ),
)

# A gigabyte, which only a test on a GPU needs.
filegroup(
    name = "gpu_libraries",
    srcs = glob(["build/lib/libcudnn*.so.9"]) + [
        "build/lib/libcublasLt.so.13",
        "build/lib/libcusparse.so.12",
        "build/lib/libnvJitLink.so.13",
        "build/lib/libz.so.1",
    ],
)

filegroup(
    name = "programs",
    srcs = ["build/bin/%s-%s" % (TRIPLE, name) for name in [
        "ar",
        "gcc",
        "objcopy",
        "strip",
    ]] + ["build/lib/" + name for name in LOADED_BY_TOOLS],
)

filegroup(
    name = "compiler",
    srcs = [":programs"] + glob([
        "build/%s/bin/as" % TRIPLE,
        "build/libexec/gcc/%s/*/cc1" % TRIPLE,
        "build/libexec/gcc/%s/*/cc1plus" % TRIPLE,
        GCC + "include/**",
        GCC + "include-fixed/**",
        SYSROOT + "usr/include/**",
    ]),
)

filegroup(
    name = "linker",
    srcs = [
        "build/bin/ld.mold",
        ":programs",
    ] + glob([
        "build/libexec/gcc/%s/*/collect2" % TRIPLE,
        "build/libexec/gcc/%s/*/liblto_plugin.so" % TRIPLE,
        GCC + "*.o",
        GCC + "libgcc*",
        GCC + "libstdc++.so",
        SYSROOT + "lib64/*.so*",
        SYSROOT + "usr/lib/*.o",
        SYSROOT + "usr/lib64/*.a",
        SYSROOT + "usr/lib64/*.so",
    ]),
)

filegroup(
    name = "everything",
    srcs = [
        ":compiler",
        ":linker",
    ],
)

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = [
        "-fstack-protector",
        "-fno-omit-frame-pointer",
    ],
    compiler = "gcc",
    cpu = "k8",
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "-no-canonical-prefixes",
        "-B%s/remote/build/bin" % package_relative_label(":config").workspace_root,
        "-fuse-ld=mold",
        "-Wl,--as-needed,--disable-new-dtags,-z,relro,-z,now",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = [
        "-O2",
        "-D_FORTIFY_SOURCE=1",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {
        name: "build/bin/%s-%s" % (TRIPLE, name)
        for name in "ar cpp dwp gcc gcov ld llvm-cov llvm-profdata nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "gauntlet-remote",
    # Paths stay relative, and results the same on any worker.
    unfiltered_compile_flags = [
        "-no-canonical-prefixes",
        "-fno-canonical-system-headers",
    ],
)

cc_toolchain(
    name = "gcc",
    all_files = ":everything",
    ar_files = ":programs",
    as_files = ":compiler",
    compiler_files = ":compiler",
    dwp_files = ":programs",
    linker_files = ":linker",
    objcopy_files = ":programs",
    strip_files = ":programs",
    supports_param_files = True,
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    visibility = ["//visibility:public"],
)
