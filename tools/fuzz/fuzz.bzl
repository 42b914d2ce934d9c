"""A fuzz target, with a test that replays its corpus."""

load("//tools/build:cc.bzl", "cc_binary", "cc_library", "cc_test")

def fuzz_target(name, deps, mutator = ":word_mutator", data = []):
    """Makes NAME_fuzzer, which tools/fuzz/run builds, and NAME_test from NAME.cc and corpus/NAME.

    Args:
      name: of the target.
      deps: of NAME.cc.
      mutator: what changes the inputs, for the fuzzer.
      data: other files that NAME.cc reads.
    """
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        optimize = "none",
        deps = deps + [":fuzz"],
        alwayslink = True,
    )
    cc_binary(
        name = name + "_fuzzer",
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [name, mutator],
    )
    cc_test(
        name = name + "_test",
        size = "small",
        data = native.glob(["corpus/%s/*" % name]) + data,
        env = {"CORPUS": "%s/corpus/%s" % (native.package_name(), name)},
        deps = [name, ":replay"],
    )
